// Suspends goroutines that are not on a thread, in order to read or change their stacks. It uses
// the kScan flag, which adds no read-modify-write to a context switch:
//
//   thread that resumes it         thread that suspends it
//   status = running               slow_path_flags |= kScan
//   LightFence                     HeavyFence, once for a whole batch
//   slow_path_flags == 0?          status != running?
//
// Either the first sees the flag, restores the status and waits, or the second sees that the
// goroutine is running.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_SUSPEND_PARKED_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_SUSPEND_PARKED_H_

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

using BatchVisitor = absl::FunctionRef<void(std::span<Goroutine* const>)>;

// Suspends the goroutines in `batch` that are not on a thread, and moves them to the front of
// `batch`. Passes them to `visit`, resumes them, and returns their count. The calling thread must
// not be preempted or stopped meanwhile. `visit` should be short, because a machine may be waiting.
std::size_t WithParkedSuspended(std::span<Goroutine*> batch, BatchVisitor visit);

// Calls WithParkedSuspended for all of the goroutines in `pool` that have frames, in batches.
void ForEachParkedBatch(const GoroutinePool& pool, BatchVisitor visit);

// Returns whether no call to WithParkedSuspended is in progress. If so, no thread will set kScan on
// a record that the caller knows to be dead, for as long as it stays dead.
bool IsSuspensionIdle();

// Moves the goroutines that satisfy `predicate` to the front of `batch`, and returns them. It calls
// `predicate` once for each.
template <class F>
std::span<Goroutine*> PartitionBatch(std::span<Goroutine*> batch, F predicate) {
  return batch.first(std::partition(batch.begin(), batch.end(), predicate) - batch.begin());
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_SUSPEND_PARKED_H_
