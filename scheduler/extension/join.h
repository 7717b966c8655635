// Fork-join without a trip through the scheduler. Call everything here inside a RuntimeScope,
// unless its comment says otherwise.

#ifndef WEFT_SCHEDULER_EXTENSION_JOIN_H_
#define WEFT_SCHEDULER_EXTENSION_JOIN_H_

#include <cstdint>
#include <new>

#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/run_queue/spawn_stack.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/join_block.h"  // IWYU pragma: export
#include "weft/scheduler/internal/task/lazy_task.h"   // IWYU pragma: export

namespace weft::internal {

// The slow paths of the next two functions.
[[gnu::cold]] JoinBlock& AllocateJoinBlockOnPlainThread();
[[gnu::cold]] void FreeJoinBlockOnPlainThread(JoinBlock& block);

// Call these two outside the runtime, on a goroutine or a plain thread. It is a fatal error to
// allocate with no runtime alive.
WEFT_ALWAYS_INLINE JoinBlock& AllocateJoinBlock() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const Machine* const machine = GetMachine(scope.thread());
  return machine == nullptr ? AllocateJoinBlockOnPlainThread()
                            : machine->processor->join_blocks.Take();
}

WEFT_ALWAYS_INLINE void FreeJoinBlock(JoinBlock& block) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const Machine* const machine = GetMachine(scope.thread());
  machine == nullptr ? FreeJoinBlockOnPlainThread(block)
                     : machine->processor->join_blocks.Put(block);
}

// The implementation of CallChildren.
WEFT_PRESERVE_NONE std::uint32_t CallChildrenOfRunning(const ThreadState& thread,
                                                       const void* join_key,
                                                       std::uint32_t max_count);

// Runs the processor's newest unstarted goroutines, one after another, while they have `join_key`
// and are simple to start. Returns how many have run and ended, at most `max_count`, which is not
// 0. Their epilogues are told that they were called, so that the caller can account for them
// instead.
//
// The caller must have no reason to continue before such a goroutine has ended. A child may wait or
// be preempted, so this may return on another thread.
WEFT_ALWAYS_INLINE std::uint32_t CallChildren(RuntimeScope& scope, const void* join_key,
                                              std::uint32_t max_count) {
  const std::uint32_t count = CallChildrenOfRunning(scope.thread(), join_key, max_count);
  scope.Switch({});
  return count;
}

// A goroutine calls this to let other processors take `task`, of which it has set
// `create_goroutine`.
WEFT_ALWAYS_INLINE void OfferTask(ThreadState& thread, LazyTask& task) {
  TsanRelease(&task);
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  const Machine& machine = *GetMachine(thread);
  Goroutine& self = *machine.current();
  if (self.private_stack) [[unlikely]] {
    self.private_stack = false;  // The task is on it.
  }
  task.parent = &self;
  task.inherited = self.inherited;
  if (task.inherited != nullptr) [[unlikely]] {
    task.inherited->AddReference();
  }
  PushAndAnnounceChild(*machine.processor, SpawnEntry(task));
}

// Withdraws the task that the caller offered last. If it returns true, the caller must call
// ReleaseWithdrawnTask. Otherwise the task is, or will become, a goroutine.
WEFT_ALWAYS_INLINE bool TryWithdrawTask(ThreadState& thread, LazyTask& task) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Processor& processor = *GetMachine(thread)->processor;
  return processor.queue.PopChildIf(processor.bias, &task,
                                    [](SpawnEntry /*entry*/) { return true; });
}

// Call it outside the runtime.
WEFT_ALWAYS_INLINE void ReleaseWithdrawnTask(const LazyTask& task) {
  if (task.inherited != nullptr) [[unlikely]] {
    task.inherited->RemoveReference();
  }
}

// Implements LazyTask::create_goroutine. `entry` finds its task with GetTask.
Goroutine& CreateTaskGoroutine(LazyTask& task, Goroutine::Entry entry);

// Call it outside the runtime, before the goroutine first waits.
inline LazyTask& GetTask(const Goroutine& self) {
  const ScopedTsanIgnoreAccesses tsan_ignore;  // The goroutine record is reused.
  LazyTask* const task = *std::launder(reinterpret_cast<LazyTask* const*>(self.closure));
  TsanAcquire(task);
  return *task;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_JOIN_H_
