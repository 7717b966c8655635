// The points at which weft's other packages attach to the scheduler: the lifecycle `observer`, the
// `trace_sink`, `metrics`, and the scavenger's periodic tasks.

#ifndef WEFT_SCHEDULER_EXTENSION_HOOKS_H_
#define WEFT_SCHEDULER_EXTENSION_HOOKS_H_

#include <atomic>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"   // IWYU pragma: export
#include "weft/scheduler/internal/instrumentation/observer.h"  // IWYU pragma: export
#include "weft/scheduler/internal/instrumentation/trace.h"     // IWYU pragma: export
#include "weft/scheduler/internal/monitor/scavenger.h"         // IWYU pragma: export
#include "weft/scheduler/internal/safepoint/stop_the_world.h"

namespace weft::internal {

// Returns whether a periodic task is due to start a goroutine, in which case an idle runtime is not
// deadlocked. Null means never.
extern constinit std::atomic<bool (*)()> periodic_task_will_spawn;

// Call this after installing a `trace_sink`. It routes context switches to the sink, and reports
// the goroutines that are already on a thread, because those may never switch. It waits up to
// `timeout` for threads that `lock` has not stopped.
void TraceGoroutinesOnThreads(StopTheWorldLock& lock, Nanos timeout);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_HOOKS_H_
