// Operations on all processors.

#ifndef WEFT_SCHEDULER_WORLD_H_
#define WEFT_SCHEDULER_WORLD_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/discard_result.h"

namespace weft {
namespace internal {

absl::Status RunWithWorldStopped(absl::FunctionRef<void()> f);

}  // namespace internal

// Returns the number of goroutines that can run at once, or 0 with no runtime alive.
int Procs();

// Stops the world, changes that number, and returns the old one. It blocks for as long as a
// goroutine cannot be stopped, as in a NoPreempt scope. A count outside 1 to 1,024 is a fatal
// error, as is a call inside a StopTheWorld callback or with no runtime alive. Afterward the number
// no longer follows the affinity mask or the cgroup quota.
int SetProcs(int procs);

// Calls `f` while no other goroutine runs. Plain threads continue. Concurrent stops queue.
//
// `f` may allocate. It must take no other lock that a goroutine can hold, including glog's, and it
// is a fatal error for it to wait. These errors are returned without calling `f`:
// FailedPrecondition inside another stop or with no runtime alive, and DeadlineExceeded, with the
// cause, if a goroutine has not stopped after two seconds.
template <class F>
absl::Status StopTheWorld(F f) {
  return internal::RunWithWorldStopped([&f] { internal::InvokeAndDiscardResult(f); });
}

}  // namespace weft

#endif  // WEFT_SCHEDULER_WORLD_H_
