#ifndef WEFT_TESTING_INTERNAL_LIBC_CALL_CHECKER_H_
#define WEFT_TESTING_INTERNAL_LIBC_CALL_CHECKER_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "weft/syscall/call.h"

namespace weft::internal {

// For a scope, makes it a fatal error for a simulated goroutine to call libc in a way that would
// break the replay or block the only thread.
class LibcCallChecker final : CallListener, LockListener {
 public:
  LibcCallChecker();
  LibcCallChecker(const LibcCallChecker&) = delete;
  LibcCallChecker& operator=(const LibcCallChecker&) = delete;
  ~LibcCallChecker();

 private:
  struct HeldLock {
    const volatile void* lock;
    std::uint64_t goroutine_id;
    Mode mode;
  };

  void OnWrappedCall(CallSite& site, absl::FunctionRef<void()> call) override;
  void OnLocking(const volatile void* lock, Mode mode) override;
  void OnLocked(const volatile void* lock, Mode mode) override;
  void OnUnlocking(const volatile void* lock) override;

  absl::InlinedVector<HeldLock, 16> held_locks_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_LIBC_CALL_CHECKER_H_
