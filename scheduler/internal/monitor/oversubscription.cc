#include "weft/scheduler/internal/monitor/oversubscription.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <utility>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/processor_set.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

int OversubscriptionController::Update(const Scheduler& scheduler, Nanos now) {
  if (now - sample_time_ < kOversubscriptionSampleInterval) return 0;
  const Nanos elapsed = now - std::exchange(sample_time_, now);
  const std::span<Processor* const> active = scheduler.processors.active();
  const bool has_extra = scheduler.processors.has_extra();
  const std::int64_t handoff_count = metrics.handoffs.load(std::memory_order_relaxed);
  const bool has_dense_handoffs =
      (handoff_count - std::exchange(handoff_count_, handoff_count)) * kDenseHandoffInterval >
      elapsed;
  // With dense handoffs, a processor that is idle now will be needed again immediately.
  if (scheduler.counters.idle_processors() > 0 && !has_dense_handoffs) {
    sampled_machine_ = nullptr;
    return has_extra ? -scheduler.counters.idle_processors() : 0;
  }

  const bool has_work = has_dense_handoffs || scheduler.processors.HasQueuedGoroutine();
  const int change = sampled_machine_ == nullptr
                         ? 0
                         : EvaluateSample(scheduler, elapsed, has_dense_handoffs, has_work);

  const Processor& next = *active[++sample_count_ % active.size()];
  sampled_machine_ = has_work || has_extra ? next.machine.load(std::memory_order_acquire) : nullptr;
  if (sampled_machine_ != nullptr) sampled_cpu_time_ = sampled_machine_->probe.CpuTime();
  return change;
}

int OversubscriptionController::EvaluateSample(const Scheduler& scheduler, Nanos elapsed,
                                               bool has_dense_handoffs, bool has_work) {
  const ProcessorSet& processors = scheduler.processors;
  const double utilization =
      static_cast<double>(sampled_machine_->probe.CpuTime() - sampled_cpu_time_) /
      static_cast<double>(elapsed);
  mean_utilization_ += (utilization - mean_utilization_) / 4;
  const int max_count = static_cast<int>(std::min<double>(
      processors.procs() / std::clamp(mean_utilization_, 1.0 / kMaxProcs, 1.0), kMaxProcs));
  if (processors.active_count() > max_count) return max_count - processors.active_count();

  // With dense handoffs a thread is often between two calls, so only its CPU time is informative.
  const bool is_blocked = has_dense_handoffs
                              ? utilization <= 0.125
                              : utilization < 0.5 && IsSampleAsleep(processors.has_extra());
  if (!is_blocked) return processors.has_extra() ? -1 : 0;
  return has_work && processors.active_count() < max_count && scheduler.idle.has_available_machine()
             ? 1
             : 0;
}

bool OversubscriptionController::IsSampleAsleep(bool include_blocking_calls) const {
  const Machine& machine = *sampled_machine_;
  const auto is_in_user_code = [&] {
    if (machine.thread().in_runtime.load(std::memory_order_relaxed)) return false;
    return machine.in_blocking_call() ? include_blocking_calls : machine.lease.held();
  };
  return is_in_user_code() && machine.probe.ReadState() == ThreadProbe::State::kAsleep &&
         is_in_user_code();
}

}  // namespace weft::internal
