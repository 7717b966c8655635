// Moving processors between machines. Every function here is called inside the runtime.
//
// A goroutine that was preempted, holds a thread-owned lock or is pinned cannot leave its thread:
// it is *locked* to it. It is enqueued like any other, and the machine that dequeues it passes its
// processor to that thread.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_HANDOFF_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_HANDOFF_H_

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

// Go's wakep. Call it after enqueueing work that another processor could take.
void WakeProcessor();

// Call it after enqueueing a goroutine at `level` of the global queue with no processor idle. If a
// less urgent goroutine has been running for long, sysmon preempts it without waiting for a tick.
void RequestPreemptionFor(Level level);

// Go's wakeNetPoller. Ensures that an idle processor, if there is one, notices a timer that expires
// at `expiry_time`.
void WakePollerForTimer(Nanos expiry_time);

// Go's handoffp, for the caller's own machine, which cannot continue with its processor.
void HandOffProcessor(Machine& machine);

// The same for a machine whose goroutine is about to block in a call.
void HandOffForBlockingCall(Machine& machine);

// The same for a preempted goroutine, which is enqueued with its thread. It does nothing if no
// machine is idle.
void YieldProcessor(Machine& machine, PreemptReason reason);

// Gives an idle processor to the caller's own machine. Returns false if there is none.
bool TryAcquireProcessor(Machine& machine);

// Allows only `machine` to run `goroutine`, until it next runs.
void LockToThread(Goroutine& goroutine, Machine& machine);

// Go's startlockedm. Gives `processor`, which the caller has detached, to the thread of a dequeued,
// locked goroutine.
void StartLockedMachine(Processor& processor, Goroutine& goroutine);

// Takes and returns the processor of a machine that has a goroutine on it. The caller is that
// machine, has revoked its lease, or has stopped it.
Processor& RetakeProcessor(const IdleSet::Locked& locked, Machine& machine, PreemptReason reason);

// Enqueues the goroutine on `machine` as `reason` requires. The caller holds `processor`.
void RequeuePreempted(Processor& processor, const Machine& machine, PreemptReason reason);

// If the next goroutine on `processor`, which the caller has detached, was preempted on its thread,
// gives the processor to that thread and returns true. That saves waking a third thread.
bool TryResumeNextPreempted(IdleSet::Locked& locked, Processor& processor);

// Starts a machine for `processor` if there is work, and otherwise leaves the processor idle. If it
// returns false, the caller must call RecheckIdleWork after it releases the lock.
[[nodiscard]] bool StartMachineIfWork(IdleSet::Locked& locked, Processor& processor);

// Wakes a machine if a newly idle processor could serve a goroutine, a timer or a descriptor.
void RecheckIdleWork();

// Go's exitsyscall, for the caller's own machine, which has lost its processor. Takes an idle
// processor and returns true, or else ensures that the goroutine is enqueued.
bool ReacquireProcessorOrEnqueue(Machine& machine);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_HANDOFF_H_
