#ifndef WEFT_SCHEDULER_PARKER_H_
#define WEFT_SCHEDULER_PARKER_H_

#include "absl/base/thread_annotations.h"
#include "weft/base/lock_rank.h"
#include "weft/base/spin_lock.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/park.h"

namespace weft {

// The building block for a synchronization primitive of your own: it lets one goroutine or plain
// thread wait until another calls Unpark. A goroutine that waits occupies no thread.
//
// A Parker holds at most one permit. Unpark makes the permit available, and Park waits for it and
// consumes it, so Unpark may come first. Park never returns spuriously. Whatever precedes Unpark
// happens before Park returns, and the Parker may be destroyed as soon as Park has returned.
//
// It is a fatal error for two callers to park on one Parker at the same time.
class Parker {
 public:
  constexpr Parker() = default;
  Parker(const Parker&) = delete;
  Parker& operator=(const Parker&) = delete;

  void Park() { std::ignore = ParkUntil(kNoDeadline); }

  // These return false, without consuming a permit, if the time runs out first.
  [[nodiscard]] bool ParkUntil(Time deadline);
  [[nodiscard]] bool ParkFor(AnyDuration timeout);

  // It never waits. Any goroutine or thread may call it.
  void Unpark();

 private:
  internal::SpinLock lock_{internal::LockRank::kWaitQueue};
  bool has_permit_ ABSL_GUARDED_BY(lock_) = false;
  internal::WaitQueue waiters_ ABSL_GUARDED_BY(lock_);
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_PARKER_H_
