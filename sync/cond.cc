// A waiter is enqueued before its mutex is released, so the next caller to change the condition
// finds it. Both steps happen in one RuntimeScope, which is why the mutex must be one of weft's.

#include "weft/sync/cond.h"

#include "weft/sync/internal/cancellable_wait.h"

namespace weft {

using internal::BiasedGuard;
using internal::CallKind;
using internal::RuntimeScope;

bool Cond::ReleaseAndWait(internal::ContextState* context, std::uint64_t mutex_address,
                          ReleaseFunction release) {
  RuntimeScope scope(CallKind::kMayWait);
  return WaitInQueue(scope, lock_, lock_.Lock(scope.thread().bias), waiters_,
                     {.reason = internal::WaitReason::kCondWait,
                      .context = context,
                      .value = mutex_address,
                      .after_enqueue = release})
      .claimed();
}

void Cond::Signal() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = lock_.Lock(scope.thread().bias);
  const internal::Waiter* waiter = waiters_.ClaimFirst();
  guard.Unlock();
  if (waiter != nullptr) Wake(scope.thread(), *waiter->sleeper);
}

void Cond::Broadcast() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedGuard guard = lock_.Lock(scope.thread().bias);
  internal::WakeList woken;
  waiters_.ClaimAll(0, woken);
  UnlockAndWake(scope.thread(), guard, woken);
}

}  // namespace weft
