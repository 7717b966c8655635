#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STARTUP_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STARTUP_H_

#include <memory>

#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/lifecycle/threads.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/options.h"

namespace weft::internal {

// Returns the scheduler, and creates it on the first call. Any thread may call it, outside the
// runtime.
Scheduler& GetOrCreateScheduler();

// Takes ownership of the process's one runtime; it is a fatal error if that has an owner. Leaves it
// in Phase::kStopped, with idle processors and no threads. `caller_waits` is true if the calling
// thread will only wait for the runtime to end. ReleaseRuntime undoes it.
Scheduler& AcquireRuntime(const Options& options, bool caller_waits);

// Acquires the runtime, starts its threads and returns them.
std::unique_ptr<RuntimeThreads> StartRuntime(const Options& options, bool caller_waits);

// Returns the options of the main goroutine.
GoOptions GetMainGoOptions(const Options& options);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_STARTUP_H_
