// A caller that sees `done_` may destroy the Once, so the runner sets it only after releasing
// `lock_`. A caller that sees `completed_` in the interval between the two spins until `done_` is
// set.

#include "weft/sync/once.h"

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft {

using internal::BiasedGuard;
using internal::CallKind;
using internal::RuntimeScope;

Once::BeginResult Once::BeginCall(internal::ContextState* context) {
  const void* self = internal::CurrentGoroutine();
  if (self == nullptr) self = &CurrentThread();
  RuntimeScope scope(CallKind::kMayWait);
  for (;;) {
    const BiasedGuard guard = lock_.Lock(scope.thread().bias);
    if (completed_) {
      guard.Unlock();
      internal::PollUntil(kNever, [this] { return LoadDone(); });
      return BeginResult::kAlreadyCompleted;
    }
    if (runner_ == nullptr) {
      runner_ = self;
      guard.Unlock();
      return BeginResult::kShouldRun;
    }
    if (runner_ == self) {
      guard.Unlock();
      internal::Fatal("Once::Do was called from its own function, and would wait for itself");
    }
    const internal::WaitResult wait_result =
        WaitInQueue(scope, lock_, guard, waiters_,
                    {.reason = internal::WaitReason::kSemacquire, .context = context});
    if (!wait_result.claimed()) return BeginResult::kContextDone;
    if (wait_result.result != 0) return BeginResult::kAlreadyCompleted;
  }
}

void Once::EndCall(bool completed) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  internal::WakeList woken;
  {
    const internal::BiasedLockHolder holder(lock_, scope.thread().bias);
    runner_ = nullptr;
    completed_ = completed;
    waiters_.ClaimAll(completed, woken);
  }
  if (completed) done_.store(true, std::memory_order_release);  // Pairs with LoadDone.
  if (!woken.empty()) Wake(scope.thread(), woken);
}

}  // namespace weft
