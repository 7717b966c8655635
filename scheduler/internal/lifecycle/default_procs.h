// The default processor count, which follows the affinity mask and the cgroup's CPU quota.

#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEFAULT_PROCS_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEFAULT_PROCS_H_

#include <optional>

#include "weft/scheduler/internal/lifecycle/cpu_quota.h"

namespace weft::internal {

// Returns the processor count for an affinity mask of `allowed_cpu_count` CPUs and a cgroup quota.
// A quota gives at least 2, because a single processor could not use the bursts that it allows.
int ComputeDefaultProcs(int allowed_cpu_count, std::optional<double> quota);

// Returns the default count, and has the scavenger call UpdateDefaultProcs periodically. The caller
// owns the runtime, and has not started its threads.
int StartFollowingCpuLimits();

// Stops the world and resizes the running runtime, if it uses the default count and that has
// changed. Returns false if the world did not stop soon enough. Call it on a plain thread.
bool UpdateDefaultProcs(int allowed_cpu_count, const CpuQuotaReader& quota_reader);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEFAULT_PROCS_H_
