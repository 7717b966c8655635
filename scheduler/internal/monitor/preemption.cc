#include "weft/scheduler/internal/monitor/preemption.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "weft/base/clock.h"
#include "weft/base/fault_injection.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/monitor/sysmon_tick.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

PreemptionPlanner::PreemptionPlanner(const Scheduler& scheduler, Nanos now)
    : scheduler_(scheduler),
      now_(now),
      time_slice_(scheduler.options.time_slice.count()),
      global_levels_(scheduler.global_queue.GetLevels()),
      remote_levels_(scheduler.backlogs.levels()) {
  ForEachLevel(global_levels_,
               [&](Level level) { unclaimed_counts_[level] = scheduler.global_queue.size(level); });
}

std::optional<PreemptionDecision> PreemptionPlanner::Decide(const Processor& processor,
                                                            const Goroutine& goroutine,
                                                            SysmonTick& tick) {
  if (time_slice_ == kNever) return std::nullopt;
  const Level level = tick.level();
  const Nanos slice_time =
      ShouldInjectFault(8) ? kNever : tick.GetSliceTime(level, goroutine, now_);
  const Nanos whole_slice = GetWholeSlice(level);

  // The goroutine's own unstarted children wait for a whole slice, since it may be about to join
  // them.
  const bool used_whole_slice = slice_time >= whole_slice;
  const LevelMask local = processor.queue.GetLevels(/*include_active_children=*/used_whole_slice);
  const LevelMask waiting = local | global_levels_;

  const std::optional<Nanos> request_time = tick.yield_request_time();
  PreemptReason reason = PreemptReason::kSliceExpired;
  std::optional<Heuristic> heuristic;
  Level successor = level;
  if (used_whole_slice && waiting != 0) {
    tick.early_demotion().RecordSliceExpired(goroutine.id);
    if (whole_slice > time_slice_) heuristic = Heuristic::kExtendedSlice;
    successor = GetMostUrgent(waiting);
  } else if (whole_slice == time_slice_ && slice_time >= time_slice_ / kEarlyDemotionDivisor &&
             (waiting & ToMask(level)) != 0 && (request_time || MayDemoteEarly(goroutine, tick))) {
    heuristic = Heuristic::kEarlyDemotion;
    successor = GetMostUrgent(waiting | remote_levels_);
  } else {
    reason = PreemptReason::kWakeupPreemption;
    successor = processor.selector.Predict(level, waiting | remote_levels_ | ToMask(level), now_);
    if (successor >= level || now_ - tick.run_start_time() < kMinRunTime) return std::nullopt;
    heuristic = Heuristic::kWakeupPreemption;
  }
  if (heuristic && !request_time) CountHeuristic(*heuristic);

  if ((local & ToMask(successor)) == 0) {
    remote_levels_ &= ~ToMask(successor);
    if (unclaimed_counts_[successor]-- <= 1) global_levels_ &= ~ToMask(successor);
  }
  tick.RecordPreemption(level, goroutine,
                        reason == PreemptReason::kWakeupPreemption ? slice_time : 0);
  const bool is_urgent = GetClass(successor) == RunClass::kWoken ||
                         GetPriorityIndex(successor) < GetPriorityIndex(level);
  const bool is_overdue =
      request_time && now_ - *request_time >= time_slice_ / kYieldTimeoutDivisor;
  return PreemptionDecision{.reason = reason, .is_immediate = is_urgent || is_overdue};
}

Nanos PreemptionPlanner::GetWholeSlice(Level level) const {
  const int excess =
      scheduler_.preempted_thread_count.load(std::memory_order_relaxed) - kPreemptedThreadSoftLimit;
  if (excess < 0 || GetClass(level) != RunClass::kReady) return time_slice_;
  const int factor = std::min(2 * (1 + (excess / kPreemptedThreadsPerStep)), kMaxSliceMultiplier);
  return time_slice_ > kNever / factor ? kNever : time_slice_ * factor;
}

bool PreemptionPlanner::MayDemoteEarly(const Goroutine& goroutine, SysmonTick& tick) const {
  if (!Policy::kUsesLevels || GetClass(tick.level()) == RunClass::kBatch) return false;
  return scheduler_.preempted_thread_count.load(std::memory_order_relaxed) <
             scheduler_.processors.procs() + kUnconditionalDemotionCount ||
         tick.early_demotion().TryDemote(goroutine.id);
}

}  // namespace weft::internal
