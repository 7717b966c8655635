#include "weft/scheduler/parker.h"

#include <utility>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/spin_lock.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft {

using internal::CallKind;
using internal::RuntimeScope;
using internal::SpinLockHolder;

bool Parker::ParkUntil(Time deadline) {
  internal::MarkStackShared(this);
  RuntimeScope scope(CallKind::kMayWait);
  internal::Sleeper* self = nullptr;
  {
    const SpinLockHolder holder(lock_);
    if (std::exchange(has_permit_, false)) return true;
    if (!waiters_.empty() && waiters_.front()->sleeper->abandoned()) waiters_.PopFront();
    if (waiters_.empty()) {
      self = &BeginWait(scope.thread(), internal::WaitReason::kParked,
                        internal::WaitRecords::kOffStack);
      EnqueueWaiter(waiters_, *self, self->waiter, /*index=*/0);
    }
  }
  if (self == nullptr) internal::Fatal("Parker::Park was called while another caller is parked");
  if (internal::ParkUntil(scope, *self, internal::ToNanos(deadline)) != internal::kTimedOut) {
    return true;
  }
  const SpinLockHolder holder(lock_);
  waiters_.Remove(self->waiter);
  return false;
}

bool Parker::ParkFor(AnyDuration timeout) {
  return ParkUntil(internal::ToTime(DeadlineAfter(internal::RuntimeNow(), timeout.nanos())));
}

void Parker::Unpark() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const internal::Waiter* waiter = nullptr;
  {
    const SpinLockHolder holder(lock_);
    waiter = waiters_.ClaimFirst();
    has_permit_ = waiter == nullptr;
  }
  if (waiter != nullptr) Wake(scope.thread(), *waiter->sleeper);
}

}  // namespace weft
