// The scheduling rule.
//
// Each runnable goroutine has a level: its priority, and within that its class, which is woken,
// ready or batch. A processor runs the most urgent level that has work, in order of arrival, but
// every level leaves a fixed share of the time to those below it. A goroutine that delays a more
// urgent level is preempted, and resumes first when its level runs again. One that delays its own
// level for a time slice becomes batch.
//
// Context switches stay within a level. The level changes only here, on g0. Sysmon applies the same
// rule to goroutines that do not switch; see monitor/preemption.h.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_SELECT_LEVEL_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_SELECT_LEVEL_H_

#include <atomic>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// Returns whether `processor` has anything to run without stealing. It is a hint unless the caller
// holds the processor.
inline bool HasWork(const Scheduler& scheduler, const Processor& processor) {
  return !processor.queue.empty() || !scheduler.global_queue.empty() ||
         processor.has_deferred_io.load(std::memory_order_relaxed);
}

// The caller of the next three functions holds `processor`, or `thief`.

struct Selection {
  Goroutine* goroutine = nullptr;
  std::uint32_t check_interval = kSwitchesPerCheck;  // Select again after this many switches.
};

// Chooses a level, makes it current, and dequeues its first goroutine, if there is one.
Selection SelectGoroutine(Scheduler& scheduler, Processor& processor, Nanos now);

// Enqueues a goroutine that has yielded, behind every other one of its level.
void EnqueueYielded(Scheduler& scheduler, Processor& processor, Goroutine& goroutine);

// LocalQueue::StealFrom, counted and traced.
Goroutine* Steal(Processor& thief, Processor& victim, Level level, std::uint32_t max_count);

// Returns whether a machine may run `goroutine`, which has no thread of its own. While the reserve
// is in use, any machine that becomes free restores it, unless the goroutine is entitled to it.
bool MayOccupyThread(const IdleSet& idle, const Goroutine& goroutine);

// These two are the limits on the use of the reserve.

// Returns how many of its machines may run woken goroutines.
inline int GetReserveForWoken(const IdleSet& idle) {
  return idle.reserve_size() - (idle.reserve_size() > 1 ? 1 : 0);
}

// Returns whether a timer has started `goroutine`, which may therefore use any of them.
inline bool IsUnstartedTimerCallback(const Goroutine& goroutine) {
  return !goroutine.has_run() && goroutine.boost() == Goroutine::kMaxBoost;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_SELECT_LEVEL_H_
