#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_PRIORITY_INHERITANCE_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_PRIORITY_INHERITANCE_H_

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

// Moves a goroutine that a PriorityDonor waits for to the donor's level, if it is queued at a less
// urgent one. The goroutine keeps its own priority, so this happens again each time that it is
// enqueued while the donor still waits. Used only by sysmon.
class PriorityInheritance {
 public:
  void RunTick(Scheduler& scheduler, Nanos now);

 private:
  Nanos next_scan_time_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_PRIORITY_INHERITANCE_H_
