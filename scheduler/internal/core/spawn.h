// Allocating, starting and discarding goroutine records. extension/spawn.h stores their closures.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_SPAWN_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_SPAWN_H_

#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/run_queue/spawn_stack.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/inherited_values.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"

namespace weft::internal {

// Returns the level of a new child of `parent`, which is null on a plain thread.
inline Level GetChildLevel(const Goroutine* parent) {
  return parent == nullptr ? kDefaultLevel : ReplaceClass(parent->level(), RunClass::kReady);
}

// Sets the fields of a dead record that every new goroutine has.
WEFT_ALWAYS_INLINE void InitializeGoroutine(Goroutine& goroutine, Goroutine::Entry entry,
                                            const Goroutine* parent, Level level,
                                            const void* start_site) {
  // An unconditional store would take the first cache line from the CPU that last used it.
  if (goroutine.hint != 0) [[unlikely]] {
    goroutine.hint = 0;
  }
  goroutine.wake_idle_score = 1;  // Until a sample shows that its waits are short.
  goroutine.private_stack = goroutine.has_private_limit = goroutine.is_called = false;
  goroutine.SetLevel(level);
  goroutine.entry = entry;
  goroutine.parent_id = parent == nullptr ? 0 : parent->id;
  goroutine.start_site = start_site;
  goroutine.SetStatus(Status::kIdle);
}

// Reports a fatal error if no runtime is alive.
Scheduler& GetLiveSchedulerForSpawn();

// Call this group inside the runtime. It is a fatal error if no runtime is alive.

[[gnu::cold]] Goroutine& TakeRecordOnPlainThread();

// Returns a dead record. `machine` is the caller's, or null on a plain thread.
WEFT_ALWAYS_INLINE Goroutine& TakeRecord(const Machine* machine) {
  return machine == nullptr ? TakeRecordOnPlainThread() : machine->processor->goroutines.Take();
}

// Returns a goroutine in status kIdle.
Goroutine& AllocateGoroutine(ThreadState& thread, Goroutine::Entry entry);

// `join_key` is the object through which the goroutine will be joined, or null. If it is on a
// private stack, that stack is no longer packed. A timer's callback starts a goroutine by adding it
// to its WakeList instead.
void StartGoroutine(ThreadState& thread, Goroutine& goroutine, const void* join_key = nullptr);

// The same two steps for the result of TakeRecord, which already has its closure.
void InitializeAndStart(const Machine* machine, Goroutine& record, Goroutine::Entry entry,
                        const void* join_key);

// Lets an idle processor, or the simulator, take the child that the caller has just enqueued.
// `is_only_child` is false if an older one still waits, which idle machines have already seen.
void AnnounceChild(bool is_only_child);

void PushAndAnnounceChildSlow(Processor& processor, SpawnEntry child);

// Enqueues a child that has the priority of the current level, and need not start in order.
WEFT_ALWAYS_INLINE void PushAndAnnounceChild(Processor& processor, SpawnEntry child) {
  if (!processor.queue.PushChildIfBiased(processor.bias, child)) [[unlikely]] {
    PushAndAnnounceChildSlow(processor, child);
  } else if (GetScheduler().counters.MayNeedSpinner()) [[unlikely]] {
    AnnounceChild(/*is_only_child=*/false);
  }
}

// Call the rest outside the runtime, on the goroutine itself or before it starts.

// Frees a goroutine that never started, without destroying its closure.
void DiscardGoroutine(Goroutine& goroutine);

GoroutineColdData& GetOrCreateColdData(Goroutine& goroutine);
void DestroyColdData(Goroutine& goroutine);

// Makes `values` the goroutine's InheritedLocal values, and takes over the caller's reference.
void SetInheritedValues(Goroutine& goroutine, const InheritedValues* values);

// Destroys the goroutine's GoroutineLocal values, and releases its InheritedLocal values.
void DestroyLocalsSlow(Goroutine& goroutine);
WEFT_ALWAYS_INLINE void DestroyLocals(Goroutine& goroutine) {
  if (goroutine.cold_data != nullptr || goroutine.inherited != nullptr) [[unlikely]] {
    DestroyLocalsSlow(goroutine);
  }
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_SPAWN_H_
