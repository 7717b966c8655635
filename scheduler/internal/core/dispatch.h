// Switching between goroutines. A goroutine that waits, yields or ends switches directly to the
// next one in its processor's queue. Every other case goes through the scheduling loop on g0.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_DISPATCH_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_DISPATCH_H_

#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// Called on g0. Runs `goroutine`, which is dequeued and not locked to another thread, and returns
// when it or a goroutine that it has switched to switches back to g0.
void Execute(Machine& machine, Goroutine& goroutine);

// Undoes kDisarmed and kExcludedFromCoreDump, for a goroutine that no other thread can resume.
void RestoreStackMappings(Goroutine& goroutine);

// The slow paths of ParkGoroutine. `next` is null if no goroutine has been dequeued yet.
PendingSwitch ParkSlow(Machine& machine, Goroutine& self);
PendingSwitch ParkAndSelectNext(Machine& machine, Goroutine& self, Goroutine* next);

// Implements weft::Yield, on a goroutine or a plain thread.
PendingSwitch PrepareToYield(ThreadState& thread);

// Returns whether the goroutine on `machine`, the caller's own, must keep its thread if it waits
// now.
bool MustKeepThread(Machine& machine);

// Enqueues the running goroutine as preempted, but free to change threads, and returns when it runs
// again.
void YieldOnRequest(Machine& machine, PreemptReason reason);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_DISPATCH_H_
