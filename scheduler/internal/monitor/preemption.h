// Applies the rule of core/select_level.h to goroutines that run without switching.

#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_PREEMPTION_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_PREEMPTION_H_

#include <array>
#include <cstdint>
#include <optional>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/monitor/sysmon_tick.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

struct PreemptionDecision {
  PreemptReason reason;
  // If false, the thread gets time to give up the processor itself; see sysmon.h.
  bool is_immediate;
};

// The decisions of one sysmon tick. Each goroutine in the global queue justifies one preemption, so
// pass the processors in order of level, the least urgent first.
class PreemptionPlanner {
 public:
  PreemptionPlanner(const Scheduler& scheduler, Nanos now);

  // Returns why `goroutine`, which has stalled `processor`, must stop running, if it must.
  std::optional<PreemptionDecision> Decide(const Processor& processor, const Goroutine& goroutine,
                                           SysmonTick& tick);

 private:
  Nanos GetWholeSlice(Level level) const;
  bool MayDemoteEarly(const Goroutine& goroutine, SysmonTick& tick) const;

  const Scheduler& scheduler_;
  const Nanos now_;
  const Nanos time_slice_;

  // The goroutines that any processor could take, and for which none has been preempted.
  std::array<std::uint32_t, kLevelCount> unclaimed_counts_{};
  LevelMask global_levels_;
  LevelMask remote_levels_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_PREEMPTION_H_
