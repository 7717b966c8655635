#ifndef WEFT_SYNC_INTERNAL_COMPLETION_H_
#define WEFT_SYNC_INTERNAL_COMPLETION_H_

#include <atomic>

#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/join.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {

// The end of one goroutine, which others wait for. Its address is that goroutine's join key. It may
// be destroyed as soon as a wait has returned.
class Completion {
 public:
  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  // The goroutine's epilogue. If `is_called`, its joiner wakes any other waiters.
  WEFT_ALWAYS_INLINE void Signal(bool is_called) {
    if (!is_called) SignalSlow();
  }

  // Waits, for a caller that will then destroy this. If the goroutine has not started, the caller
  // runs it, and neither takes the lock.
  WEFT_ALWAYS_INLINE void Join() {
    RuntimeScope scope(CallKind::kMayWait);
    if (CallChildren(scope, this, /*max_count=*/1) == 0) [[unlikely]] {
      scope.Switch(PrepareToWait(scope.thread()));
    } else if (had_waiters_.load(std::memory_order_relaxed)) [[unlikely]] {
      MarkDoneAndWake(scope.thread());
    }
  }

  // Any number of goroutines and threads may call these.
  void Wait();
  absl::Status Wait(const Context& context);
  bool IsDone();

  // For Select, inside the runtime and with no lock held. They behave as ContextState's do.
  bool IsDoneInRuntime();
  bool AddWaiter(Sleeper& sleeper, Waiter& waiter, WaitOutcome index);
  void RemoveWaiter(Waiter& waiter);

 private:
  void SignalSlow();
  void MarkDoneAndWake(ThreadState& thread);
  PendingSwitch PrepareToWait(ThreadState& thread);

  WaitQueueLock lock_;
  // Guarded by `lock_`.
  WaitQueue waiters_;
  bool is_done_ = false;

  Atomic<bool> had_waiters_{false};  // Written under `lock_`.
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_COMPLETION_H_
