// Notifies a thread's scheduler of blocking calls and of libc locks.
#ifndef WEFT_SYSCALL_CALL_H_
#define WEFT_SYSCALL_CALL_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace weft {

// One call site of a blocking call. A HandoffPolicy stores the site's history here.
struct CallSite {
  std::atomic<std::uint32_t> history{0};
};

// Observes the wrapped libc calls of one thread.
class CallListener {
 public:
  // Must run `call` once, on this thread, and leave errno as `call` left it. `call` runs only the
  // libc function. This method is not invoked while the thread is in the runtime, or from a signal
  // handler that interrupted another wrapped call. pthread_cancel unwinds out of `call`.
  virtual void OnWrappedCall(CallSite& site, absl::FunctionRef<void()> call) = 0;

 protected:
  ~CallListener() = default;
};

// Sets the calling thread's CallListener. The default is null, as it is in a forked child.
void SetCallListener(CallListener* listener);

struct WrappedCall {
  const char* name = nullptr;  // The name of the libc function.
  int descriptor = -1;         // Its first argument, if that is an int.
};

// Returns the call in progress. Call it from CallListener::OnWrappedCall.
WrappedCall CurrentWrappedCall();

// Observes the libc locks that one thread acquires and releases outside the runtime.
class LockListener {
 public:
  enum class Mode : bool { kExclusive, kShared };

  // Called before an acquisition that may block.
  virtual void OnLocking(const volatile void* lock, Mode mode) = 0;
  virtual void OnLocked(const volatile void* lock, Mode mode) = 0;
  virtual void OnUnlocking(const volatile void* lock) = 0;

 protected:
  ~LockListener() = default;
};

// Sets the calling thread's LockListener. The default is null.
void SetLockListener(LockListener* listener);

}  // namespace weft

#endif  // WEFT_SYSCALL_CALL_H_
