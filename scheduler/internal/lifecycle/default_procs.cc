#include "weft/scheduler/internal/lifecycle/default_procs.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <optional>
#include <utility>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/lifecycle/cpu_quota.h"
#include "weft/scheduler/internal/monitor/scavenger.h"
#include "weft/scheduler/internal/safepoint/resize.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// The scavenger uses these, and the runtime's owner sets them before it starts that thread.
constinit const CpuQuotaReader* process_quota_reader = nullptr;
constinit Nanos next_cpu_limit_check_time = 0;
constinit Nanos cpu_limit_check_interval = 0;

// Returns the number of CPUs in the calling thread's affinity mask.
std::optional<int> CountAllowedCpus() {
  std::array<cpu_set_t, 8> allowed{};  // The kernel supports at most 8,192 CPUs.
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return std::nullopt;
  return CPU_COUNT_S(sizeof allowed, allowed.data());
}

// It never keeps the scavenger awake, because the count does not matter to an idle runtime.
bool CheckCpuLimits(Nanos now) {
  if (now < next_cpu_limit_check_time || !GetScheduler().uses_default_procs.load()) return false;
  const std::optional<int> cpu_count = CountAllowedCpus();
  // A stop that fails has delayed every other goroutine, so it is retried less and less often.
  cpu_limit_check_interval =
      !cpu_count || UpdateDefaultProcs(*cpu_count, *process_quota_reader)
          ? kCpuLimitCheckInterval
          : std::min(2 * cpu_limit_check_interval, kMaxCpuLimitCheckInterval);
  next_cpu_limit_check_time = now + cpu_limit_check_interval;
  return false;
}

}  // namespace

int ComputeDefaultProcs(int allowed_cpu_count, std::optional<double> quota) {
  const double usable = std::max(2.0, std::ceil(quota.value_or(kMaxProcs)));
  return static_cast<int>(
      std::min<double>({usable, static_cast<double>(allowed_cpu_count), kMaxProcs}));
}

int StartFollowingCpuLimits() {
  delete std::exchange(process_quota_reader, new CpuQuotaReader(""));
  cpu_limit_check_interval = kCpuLimitCheckInterval;
  next_cpu_limit_check_time = MonotonicNow() + kCpuLimitCheckInterval;
  AddPeriodicTask(&CheckCpuLimits);
  return ComputeDefaultProcs(CountAllowedCpus().value_or(1), process_quota_reader->Read());
}

bool UpdateDefaultProcs(int allowed_cpu_count, const CpuQuotaReader& quota_reader) {
  const Scheduler& scheduler = GetScheduler();
  const std::optional<double> quota = quota_reader.Read();
  const int procs = ComputeDefaultProcs(allowed_cpu_count, quota);
  if (!quota.has_value() || procs == scheduler.processors.procs()) return true;

  StopTheWorldLock lock(StopMode::kAnywhere);
  if (scheduler.phase.load(std::memory_order_acquire) != Phase::kRunning ||
      !scheduler.uses_default_procs.load()) {
    return true;
  }
  if (!lock.StopAll(kDefaultProcsStopTimeout)) return false;
  const RuntimeScope scope(CallKind::kKeepsThread);
  ResizeProcessors(procs);
  RecheckIdleWork();
  return true;
}

}  // namespace weft::internal
