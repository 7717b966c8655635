// The steps of a context switch, and the fast path of parking. They are inline for the sake of
// channels, where a function call would add a tenth to the cost of an operation.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_SWITCH_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_SWITCH_H_

#include <atomic>
#include <cstring>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/dispatch.h"
#include "weft/scheduler/internal/core/run_time.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"

namespace weft::internal {

// errno and the exceptions in flight belong to the goroutine but are stored in the thread.
WEFT_INLINE_IF_OPTIMIZED void SaveThreadLocals(const Machine& machine, SavedThreadLocals& saved) {
  std::memcpy(static_cast<void*>(&saved), machine.exception_globals,
              offsetof(SavedThreadLocals, saved_errno));
  saved.saved_errno = *machine.errno_location;
}

WEFT_INLINE_IF_OPTIMIZED void RestoreThreadLocals(const Machine& machine,
                                                  const SavedThreadLocals& saved) {
  std::memcpy(machine.exception_globals, &saved, offsetof(SavedThreadLocals, saved_errno));
  *machine.errno_location = saved.saved_errno;
}

WEFT_INLINE_IF_OPTIMIZED void SetCurrentGoroutine(Machine& machine, Goroutine& goroutine,
                                                  const SavedThreadLocals& thread_locals) {
  RestoreThreadLocals(machine, thread_locals);
  machine.running.store(&goroutine, std::memory_order_relaxed);
  StartRunTimer(machine);
}

WEFT_INLINE_IF_OPTIMIZED void SetCurrentGoroutine(Machine& machine, Goroutine& goroutine) {
  SetCurrentGoroutine(machine, goroutine, goroutine.thread_locals);
}

// Returns whether the goroutine on `thread` may have to keep that thread or to save some of its
// state.
WEFT_INLINE_IF_OPTIMIZED bool NeedsSlowSwitch(const ThreadState& thread) {
  return (thread.lock_count | thread.pin_count | thread.modified_state | GetSlowSwitchReasons()) !=
         0;
}

// Marks `goroutine` as running, unless one of its slow path flags is set. task/suspend_parked.h
// explains the fence, which is known to be free wherever a lock is biased.
template <bool kFenceIsFree = false>
WEFT_INLINE_IF_OPTIMIZED bool TryResume(Goroutine& goroutine) {
  goroutine.SetStatus(Status::kRunning);
  kFenceIsFree ? CompilerFence() : LightFence();
  if (goroutine.slow_path_flags.load(std::memory_order_acquire) == 0) [[likely]] {
    return true;
  }
  goroutine.SetStatus(Status::kRunnable);
  return false;
}

// Makes `next`, which was dequeued under a biased lock, the current goroutine if that is simple.
WEFT_INLINE_IF_OPTIMIZED bool TrySwitchTo(Machine& machine, Goroutine& next) {
  if (!next.context.suspended() || !TryResume</*kFenceIsFree=*/true>(next)) [[unlikely]] {
    return false;
  }
  SetCurrentGoroutine(machine, next);
  return true;
}

// Chooses what runs while `self`, the goroutine on `machine`, waits.
WEFT_INLINE_IF_OPTIMIZED PendingSwitch ParkGoroutine(const ThreadState& thread, Machine& machine,
                                                     Goroutine& self) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Processor& processor = *machine.processor;
  SaveThreadLocals(machine, self.thread_locals);
  if (!processor.switches.Increment() || NeedsSlowSwitch(thread)) [[unlikely]] {
    return ParkSlow(machine, self);
  }
  Goroutine* const next = processor.queue.PopIfBiased(processor.bias);
  if (next == nullptr || !TrySwitchTo(machine, *next)) [[unlikely]] {
    return ParkAndSelectNext(machine, self, next);
  }
  return {&self.context, &next->context};
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_SWITCH_H_
