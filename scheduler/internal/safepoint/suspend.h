// Go's suspendG: suspending goroutines in order to read or change their stacks.
//
// A goroutine that is on a thread is suspended by suspending its machine. task/suspend_parked.h
// suspends any other.

#ifndef WEFT_SCHEDULER_INTERNAL_SAFEPOINT_SUSPEND_H_
#define WEFT_SCHEDULER_INTERNAL_SAFEPOINT_SUSPEND_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/suspend_parked.h"  // IWYU pragma: export

namespace weft::internal {

// How long to wait for another thread, such as the scavenger, to release a suspended goroutine.
inline constexpr Nanos kSuspendTimeout = 200 * kMillisecond;

// Suspends each goroutine in `batch` that has a stack, on a thread or not, and calls `visit` for
// it. Also passes each group that was suspended off its threads to `visit_parked`, before resuming
// it. Reorders `batch`. Returns false if a goroutine could not be suspended by `deadline`.
[[nodiscard]] bool ForEachSuspended(
    StopTheWorldLock& lock, std::span<Goroutine*> batch, Nanos deadline,
    absl::FunctionRef<void(Goroutine&, const StopPoint&)> visit,
    absl::FunctionRef<void(std::span<Goroutine* const>)> visit_parked =
        [](std::span<Goroutine* const>) {});

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_SAFEPOINT_SUSPEND_H_
