// Keeps goroutines running when no thread is available: at Options::max_threads, when the system
// refuses another thread, or when creating one waits for a lock that a preempted goroutine holds.
//
// A goroutine that is locked to a thread needs no other, so it runs out of order. A woken goroutine
// gets a machine from the IdleSet's reserve. If every thread waits forever and no event can change
// that, the process ends with a report.

#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_THREAD_BUDGET_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_THREAD_BUDGET_H_

#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

// Used only by sysmon.
class ThreadBudget {
 public:
  void RunTick(Scheduler& scheduler, Nanos now);

  // Returns whether a machine of the reserve waits for a processor to be preempted.
  bool needs_processor() const { return needs_processor_; }

 private:
  void StartReserveMachineIfNeeded(Scheduler& scheduler, Nanos now);
  void CheckForDeadlock(Scheduler& scheduler, Nanos now);

  Nanos shortage_start_time_ = kNever;
  Nanos next_scan_time_ = 0;
  bool needs_processor_ = false;

  // The first goroutine that may use the reserve, and when a scan first found it there.
  std::uint64_t candidate_id_ = 0;
  Nanos candidate_time_ = 0;

  Nanos next_deadlock_check_time_ = kNever;
  int deadlock_observation_count_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_THREAD_BUDGET_H_
