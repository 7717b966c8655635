// Thread-owned state that moves with its goroutine but is too slow to copy in every context switch:
// the locale, the signal mask, and the variables that weft::MigratingThreadLocal names.
//
// A goroutine that has such state saves it on its own stack before it switches, leaves the thread
// in its default state, and restores it on whichever thread it resumes.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_MIGRATING_STATE_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_MIGRATING_STATE_H_

#include "absl/functional/function_ref.h"
#include "weft/base/platform.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/state/machine.h"

namespace weft::internal {

// The type-erased operations on one named thread-local variable.
struct ThreadLocalBinding {
  // Returns the address of the calling thread's instance. It may allocate.
  void* (*get_address)();
  // Moves the value at `address` to the stack and calls `wait`. Then moves it to get_address().
  void (*save_during)(void* address, absl::FunctionRef<void()> wait);
  // Gives the calling thread's instance its default value.
  void (*reset)();
};

// Call it outside the runtime. Adding the same `binding` again does nothing.
void AddThreadLocalBinding(const ThreadLocalBinding& binding);

// Returns whether the goroutine on `thread` may have state for the functions below.
WEFT_ALWAYS_INLINE bool HasMigratingState(const ThreadState& thread) {
  return (thread.modified_state | (GetSlowSwitchReasons() & kMigratingThreadLocals)) != 0;
}

// Called inside the runtime. Returns whether a signal that only the running goroutine blocks is
// pending. Restoring the thread's default mask would deliver it.
bool HasPendingBlockedSignal(const Machine& machine);

// Called inside the runtime. Calls `switch_context` with the running goroutine's state saved.
void CallWithStateSaved(Machine& machine, absl::FunctionRef<void()> switch_context);

// A goroutine calls these outside the runtime, when it starts and when it ends.
void ResolveThreadLocalAddresses();
void ResetMigratingState();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_MIGRATING_STATE_H_
