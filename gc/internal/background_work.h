// The collector's background work: its worker goroutines, and its periodic task on the scavenger.

#ifndef WEFT_GC_INTERNAL_BACKGROUND_WORK_H_
#define WEFT_GC_INTERNAL_BACKGROUND_WORK_H_

#include "weft/base/clock.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

struct Heap;

// Starts goroutines that complete the current cycle, using a quarter of the processors, and then
// exit. Does nothing if no runtime is alive.
void StartWorkers(Heap& heap);

bool IsWorker(const Goroutine& goroutine);

// Returns to the kernel the pages that have been free since the previous call.
void ReleaseColdPages(Heap& heap);

// The collector's PeriodicTask. It starts a cycle when Settings::force_period has elapsed, restarts
// the workers of a cycle that has stalled, and returns memory to the kernel.
bool RunPeriodicMaintenance(Nanos now);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_BACKGROUND_WORK_H_
