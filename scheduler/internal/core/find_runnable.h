// Go's findRunnable. Both functions are called on g0.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_FIND_RUNNABLE_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_FIND_RUNNABLE_H_

#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// Checks the processor's timers, its queue and the global queue. Returns null if there is no work.
Goroutine* FindLocalRunnable(Machine& machine);

// Also polls descriptors and steals. Returns null with the processor released if there is no work,
// or with the processor kept if the world is stopping.
Goroutine* FindRunnable(Machine& machine);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_FIND_RUNNABLE_H_
