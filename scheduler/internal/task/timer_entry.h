#ifndef WEFT_SCHEDULER_INTERNAL_TASK_TIMER_ENTRY_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_TIMER_ENTRY_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

class TimerHeap;

// A timer, embedded in the object that owns it. extension/timer.h starts and stops it.
struct TimerEntry {
  // Called on any thread, inside the runtime and under a lock of rank kTimers. It must be short,
  // and must not run user code or start or stop a timer. It adds the sleepers that it claims, or
  // goroutines to start, to `woken`. Returns the next expiry time, later than `now`, or kNever.
  using Callback = Nanos (*)(TimerEntry& timer, Nanos expiry_time, Nanos now, WakeList& woken);

  constexpr explicit TimerEntry(Callback on_expiry) : callback(on_expiry) {}

  Callback callback;

  // Written under the heap's lock. `heap` becomes null after the last callback has returned.
  Atomic<TimerHeap*> heap{nullptr};
  std::uint32_t heap_index = 0;
};

// The timer that ends a wait with a deadline.
struct WaitTimer : TimerEntry {
  explicit WaitTimer(Sleeper& owner) : TimerEntry(&OnExpiry), sleeper(&owner) {}

  static Nanos OnExpiry(TimerEntry& timer, Nanos /*expiry_time*/, Nanos /*now*/, WakeList& woken) {
    Sleeper& owner = *static_cast<WaitTimer&>(timer).sleeper;
    if (owner.TrySetOutcome(kTimedOut)) woken.PushBack(owner);
    return kNever;
  }

  Sleeper* sleeper;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_TIMER_ENTRY_H_
