// The side of extension/park.h that plain threads take.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_THREAD_PARK_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_THREAD_PARK_H_

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

Sleeper& BeginPlainThreadWait(WaitReason reason);

// Blocks the calling thread, which has begun a wait, until it is woken or `deadline` passes. The
// result is always an empty switch.
PendingSwitch ParkPlainThread(Nanos deadline);

void WakePlainThread(Sleeper& sleeper);

// Another way for a plain thread to block, so that it can also wait for a descriptor.
class ThreadBlocker {
 public:
  // Returns after Unblock or at `deadline`. If it returns sooner, the wait times out.
  virtual void Block(Nanos deadline) = 0;

  // Called by the waker, inside the runtime. The wait does not end until this has returned.
  virtual void Unblock() = 0;

 protected:
  ~ThreadBlocker() = default;
};

// Makes the calling thread's waits, which must then be contested, use `blocker`. Null undoes that.
void SetThreadBlocker(ThreadBlocker* blocker);

// Lets a plain thread recover when a runtime ends and abandons a goroutine that the thread's wait
// depends on, such as one that was woken to take a lock. For a scope, the calling thread runs
// `handler` during its waits after each shutdown, inside the runtime and without leaving its queue.
//
// Create it inside the runtime, before reading the state on which the wait depends. On a goroutine
// it does nothing.
class ScopedAbandonmentHandler {
 public:
  ScopedAbandonmentHandler(const ThreadState& thread, absl::FunctionRef<void()> handler)
      : handler_(handler), is_plain_thread_(GetMachine(thread) == nullptr) {
    if (is_plain_thread_) [[unlikely]] {
      Register();
    }
  }
  ScopedAbandonmentHandler(const ScopedAbandonmentHandler&) = delete;
  ScopedAbandonmentHandler& operator=(const ScopedAbandonmentHandler&) = delete;
  ~ScopedAbandonmentHandler() {
    if (is_plain_thread_) [[unlikely]] {
      Unregister();
    }
  }

 private:
  void Register() const;
  static void Unregister();

  const absl::FunctionRef<void()> handler_;
  const bool is_plain_thread_;
};

// Makes every ScopedAbandonmentHandler run. Call it after marking goroutines as abandoned.
void NotifyGoroutinesAbandoned();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_THREAD_PARK_H_
