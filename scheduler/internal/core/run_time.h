// Measures how long goroutines run, for a queue policy that defines OnTaskRan. Otherwise these
// functions do nothing. The caller is `machine`, or has revoked or is granting its lease.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_RUN_TIME_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_RUN_TIME_H_

#include <chrono>

#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/machine.h"

namespace weft::internal {

WEFT_ALWAYS_INLINE void StartRunTimer(Machine& machine) {
  if constexpr (Policy::kObservesRunTime) machine.run_start_time = MonotonicNow();
}

// Call it before any other thread can enqueue the goroutine on `machine`.
WEFT_ALWAYS_INLINE void ReportRunTime(const Machine& machine) {
  if constexpr (Policy::kObservesRunTime) {
    Policy::OnTaskRan(*machine.current(),
                      std::chrono::nanoseconds(MonotonicNow() - machine.run_start_time));
  }
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_RUN_TIME_H_
