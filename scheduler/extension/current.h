// What weft's other packages may ask about the calling goroutine or thread, and how they enter the
// runtime: RuntimeScope, RawRuntimeScope and PollRequests.

#ifndef WEFT_SCHEDULER_EXTENSION_CURRENT_H_
#define WEFT_SCHEDULER_EXTENSION_CURRENT_H_

#include "weft/base/platform.h"
#include "weft/base/random.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/migrating_state.h"       // IWYU pragma: export
#include "weft/scheduler/internal/core/runtime_scope.h"         // IWYU pragma: export
#include "weft/scheduler/internal/instrumentation/simulator.h"  // IWYU pragma: export
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"  // IWYU pragma: export
#include "weft/scheduler/internal/state/machine.h"         // IWYU pragma: export
#include "weft/scheduler/internal/state/processor.h"       // IWYU pragma: export
#include "weft/scheduler/internal/task/cold_data.h"        // IWYU pragma: export
#include "weft/scheduler/internal/task/goroutine.h"        // IWYU pragma: export

namespace weft::internal {

// Throughout, `thread` is the calling thread's state.

WEFT_ALWAYS_INLINE bool IsPlainThread(const ThreadState& thread) {
  return GetMachine(thread) == nullptr;
}

// Returns null on a plain thread.
WEFT_ALWAYS_INLINE Goroutine* GetGoroutine(const ThreadState& thread) {
  return IsPlainThread(thread) ? nullptr : GetMachine(thread)->current();
}

// Returns whether the caller is a goroutine whose stack may be packed while it waits.
inline bool HasPrivateStack(const ThreadState& thread) {
  return !IsPlainThread(thread) && GetGoroutine(thread)->private_stack;
}

// Declares that weft will access `object` from other threads while the caller waits. If `object` is
// on a private stack, that stack is no longer packed.
WEFT_ALWAYS_INLINE void MarkStackShared(const void* object) {
  const ScopedTsanIgnoreAccesses tsan_ignore;  // The goroutine record is reused.
  Goroutine* self = CurrentGoroutine();
  if (self != nullptr && self->private_stack && self->stack.Contains(object)) [[unlikely]] {
    self->private_stack = false;
  }
}

// Returns whether the caller holds the StopTheWorldLock, and so must not wait.
bool HoldsStopTheWorldLock();

// Returns true from the start of a runtime until the end of its shutdown.
bool IsRuntimeAlive();
bool IsRuntimeShuttingDown();

// A goroutine calls DelayShutdown before a short wait in which it must not be abandoned. Its waker
// calls AllowShutdown after waking it.
void DelayShutdown();
void AllowShutdown();

// Returns true once weft::Main has stopped every goroutine in order to run exit handlers.
bool IsProcessExiting();

// A goroutine may call these inside a RuntimeScope, where it has a processor.

// Returns a number below kMaxProcs. No other thread has the same one until the scope ends or
// switches, so it can index per-processor state.
WEFT_ALWAYS_INLINE int GetProcessorId(const ThreadState& thread) {
  return GetMachine(thread)->processor->id;
}

// Returns whether another goroutine is queued on the caller's processor.
bool HasLocalRunnable(const ThreadState& thread);

// Makes the caller's processor call IoSource::FlushDeferred before it changes level or goes idle,
// and within one sysmon tick at the latest.
void RequestDeferredIoFlush(const ThreadState& thread);

// Returns whether a runnable goroutine is waiting for the caller's processor, with no other idle.
bool IsProcessorContended(const ThreadState& thread);

// Goroutines and plain threads may call these inside a RuntimeScope.

// Returns whether spinning for a lock may pay off: its holder may be running, and no other
// goroutine needs this CPU.
bool ShouldSpin(const ThreadState& thread);

// Returns the source of the runtime's random choices, which a simulation seeds.
Random& GetRandom(const ThreadState& thread);

// For a caller inside a RawRuntimeScope.
struct ThreadLocation {
  int machine_id = TraceEvent::kNoId;
  int processor_id = TraceEvent::kNoId;  // Set only if the caller keeps it until the scope ends.
};
WEFT_ALWAYS_INLINE ThreadLocation GetThreadLocation(const ThreadState& thread) {
  const Machine* machine = GetMachine(thread);
  if (machine == nullptr) return {};
  if (thread.HasRequestFlags(ThreadState::kNoLease | ThreadState::kRevokeRequested)) {
    return {.machine_id = machine->id};
  }
  return {.machine_id = machine->id, .processor_id = machine->processor->id};
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_CURRENT_H_
