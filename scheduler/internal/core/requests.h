// The steps with which a goroutine's thread serves its request flags. It does so at its next
// runtime call (ServeRequests) or, if it makes none, in a signal handler.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_REQUESTS_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_REQUESTS_H_

#include "weft/base/atomic.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/preempter.h"
#include "weft/scheduler/internal/state/machine.h"

namespace weft::internal {

// Returns the handler that serves requests from the preemption signal.
InterruptHandler& GetInterruptHandler();

// Calls `wait` with all of the goroutine's registers saved where Machine::stop_point says, so that
// another thread may inspect the goroutine meanwhile.
template <class F>
[[gnu::noinline]] void CallWithSavedRegisters(Machine& machine, F wait) {
  __builtin_unwind_init();
  StopPoint& point = machine.stop_point;
  point.stack_pointer = __builtin_alloca(1);
  point.frame_pointer = __builtin_frame_address(0);
  wait();
  CompilerFence();  // Prevents a tail call.
}

// These two are for the caller's own machine, which has a goroutine on it.

// Parks the thread if a world stop is waiting for it.
void StopIfRequested(Machine& machine);

// Blocks until the machine is granted a processor. It counts as stopped meanwhile.
void WaitForProcessor(Machine& machine);

// Reports a fatal error in the child of a fork.
void CheckNotForkedChild(const ThreadState& thread);

// True while the thread holds the StopTheWorldLock. Its holder never changes threads.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool thread_holds_stop_lock;

// Reports a fatal error if the caller, which is about to wait, holds the StopTheWorldLock.
void CheckMayWait();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_REQUESTS_H_
