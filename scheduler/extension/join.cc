#include "weft/scheduler/extension/join.h"

#include <array>
#include <cstdint>

#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/internal/core/dispatch.h"
#include "weft/scheduler/internal/core/goroutine_main.h"
#include "weft/scheduler/internal/core/migrating_state.h"
#include "weft/scheduler/internal/core/next_context.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/join_block.h"
#include "weft/scheduler/internal/task/lazy_task.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/stack/cache.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"

namespace weft::internal {

namespace {

[[gnu::cold, gnu::noinline]] bool MayLeaveThread(Machine& machine) {
  return !HasMigratingState(machine.thread()) && !MustKeepThread(machine);
}

}  // namespace

JoinBlock& AllocateJoinBlockOnPlainThread() {
  JoinBlock* block = nullptr;
  GetLiveSchedulerForSpawn().processors.join_blocks().Take({&block, 1});
  return *block;
}

void FreeJoinBlockOnPlainThread(JoinBlock& block) {
  GetScheduler().processors.join_blocks().Put(std::array{&block});
}

WEFT_PRESERVE_NONE std::uint32_t CallChildrenOfRunning(const ThreadState& thread,
                                                       const void* join_key,
                                                       std::uint32_t max_count) {
  Machine* const machine = GetMachine(thread);
  // A sanitizer must be told about each switch. The child still runs next if the caller parks.
  if (kSanitized || machine == nullptr) [[unlikely]] {
    return 0;
  }
  if (NeedsSlowSwitch(thread) && !MayLeaveThread(*machine)) [[unlikely]] {
    return 0;
  }
  Processor& processor = *machine->processor;
  StackCache& stacks = processor.stacks.default_cache();
  Goroutine* const child = stacks.empty() ? nullptr : TakeChildToCall(processor, join_key);
  if (child == nullptr) [[unlikely]] {
    return 0;
  }
  Goroutine& self = *machine->current();
  BeginGoroutineWait(*machine, self, WaitReason::kWaitGroupWait, WaitRecords::kOffStack);
  self.waiter.slot = const_cast<void*>(join_key);
  self.waiter.index = max_count;
  SaveThreadLocals(*machine, self.thread_locals);
  const Stack stack = stacks.TakeCached();
  SetNewGoroutine(*machine, *child, stack);
  CallOnStack(self.context, stack.top, &CalledGoroutineMain, &self,
              machine->initial_floating_point);
  return max_count - self.waiter.index;
}

Goroutine& CreateTaskGoroutine(LazyTask& task, Goroutine::Entry entry) {
  // The caller may have no processor.
  Scheduler& scheduler = GetScheduler();
  Goroutine* goroutine = nullptr;
  scheduler.goroutines.Take({&goroutine, 1});
  InitializeGoroutine(*goroutine, entry, task.parent, GetChildLevel(task.parent),
                      reinterpret_cast<const void*>(task.create_goroutine));
  goroutine->inherited = task.inherited;
  new (goroutine->closure) LazyTask*(&task);
  if (GetCurrentSimulator() != nullptr) {
    GetMachine(CurrentThread())->processor->ids.Assign(*goroutine);  // It needs consecutive ids.
  } else {
    scheduler.processors.id_source().Assign(*goroutine);
  }
  Trace({.type = Event::kStart, .goroutine = goroutine});
  goroutine->SetStatus(Status::kRunnable);
  return *goroutine;
}

}  // namespace weft::internal
