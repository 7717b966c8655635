#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SHUTDOWN_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SHUTDOWN_H_

#include <memory>

#include "weft/scheduler/internal/lifecycle/threads.h"

namespace weft::internal {

// Enters Phase::kShuttingDown. A goroutine or a plain thread may call it.
void BeginShutdown();

// Waits until no goroutine is on a thread, joins `threads`, and releases the runtime. Call it on a
// plain thread.
void ShutDownRuntime(std::unique_ptr<RuntimeThreads> threads);

// Marks every goroutine as one that will never run again.
void AbandonGoroutines();

// Abandons the remaining goroutines and undoes AcquireRuntime. The runtime must be in
// Phase::kStopped, with every processor idle and no machine running. With `keep_stacks_warm`, the
// most recently freed stacks keep their memory for the next runtime.
void ReleaseRuntime(bool keep_stacks_warm);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SHUTDOWN_H_
