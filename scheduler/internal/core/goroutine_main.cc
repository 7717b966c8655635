#include "weft/scheduler/internal/core/goroutine_main.h"

#include <atomic>
#include <cstddef>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/base/slow_switch.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/migrating_state.h"
#include "weft/scheduler/internal/core/next_context.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/stack/cache.h"
#include "weft/stack/context.h"
#include "weft/stack/sanitizer.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

WEFT_ALWAYS_INLINE void FreeRecord(Processor& processor, Goroutine& self) {
  self.stack = {};
  self.SetStatus(Status::kDead);
  self.has_stack.store(false, std::memory_order_relaxed);
  processor.goroutines.Put(self);
  processor.ids.RecordExit();
}

// Makes `next` current, on the `stack` of the goroutine that has just ended.
WEFT_ALWAYS_INLINE void StartOnSameStack(Machine& machine, Goroutine& next, Stack stack) {
  UnpoisonStack(stack);
  SetNewGoroutine(machine, next, stack);
  machine.initial_floating_point.Install();
}

// Ends the running goroutine. With `through_g0`, the caller has disposed of its stack. Returns null
// if the next goroutine is to run on the same stack.
WEFT_ALWAYS_INLINE ExecutionContext* ExitGoroutine(Machine& machine, Goroutine& self,
                                                   bool through_g0) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Processor& processor = *machine.processor;
  StackCache& stacks = processor.stacks.default_cache();
  const Stack stack = self.stack;
  FreeRecord(processor, self);

  // ThreadSanitizer must see the next goroutine as another thread, on a stack with no history.
  if (!processor.switches.Increment() || through_g0 || kThreadSanitizer) [[unlikely]] {
    Trace({.type = Event::kExit, .goroutine = &self});
    if (!through_g0) stacks.Put(stack);
    return SelectG0(machine, nullptr);
  }

  Goroutine* next = processor.queue.PopAndPrefetch();
  if (next != nullptr && CanStartDirectly(*next) && TryResume(*next)) {
    StartOnSameStack(machine, *next, stack);
    return nullptr;
  }
  stacks.Put(stack);
  return SelectNextContext(machine, processor, next);
}

// Destroys the state that few goroutines have, and enters the runtime. Returns whether it has
// disposed of the goroutine's stack, and left work for g0.
[[gnu::noinline]] bool PrepareToExitSlow(Goroutine& self) {
  const Scheduler& scheduler = GetScheduler();
  DestroyLocals(self);
  if (HasMigratingState(CurrentThread())) ResetMigratingState();
  const std::size_t limit = scheduler.GetStackLimit(self);
  const bool is_stack_exposed = self.cold_data != nullptr && self.cold_data->stack_bounds_exposed;
  if (self.cold_data != nullptr) DestroyColdData(self);

  if (!CurrentThread().TryEnterRuntime()) ServeRequests(CallKind::kMayWait);
  ThreadState& thread = CurrentThread();
  Machine& machine = *GetMachine(thread);
  // As in Go, the thread ends with a pinned goroutine, which may have changed it in any way.
  machine.must_exit = thread.pin_count != 0 && !thread.HasRequestFlags(kSimulated);
  thread.lock_count = thread.pin_count = 0;
  if (machine.must_exit && is_stack_exposed) {
    machine.exposed_stack = self.stack;
  } else if (machine.must_exit || limit != scheduler.options.stack_limit) {
    machine.pending_free_stack = self.stack;
    machine.pending_free_limit = limit;
  } else {
    return false;
  }
  return true;
}

// It tests both conditions with one branch.
WEFT_ALWAYS_INLINE bool IsLockedOrHasMigratingState(const ThreadState& thread) {
  return (thread.lock_count | thread.pin_count | thread.modified_state |
          (GetSlowSwitchReasons() & kMigratingThreadLocals)) != 0;
}

// Leaves the runtime, runs the goroutine's closure, and enters the runtime again. Returns the
// result of PrepareToExitSlow, or false.
WEFT_ALWAYS_INLINE bool RunClosure(Goroutine& self) {
  // An uncaught exception does not unwind, so only the end of the thread runs this cleanup.
  absl::Cleanup on_thread_exit = [] {
    Fatal(
        "goroutine %lu called pthread_exit, or its thread was cancelled; a goroutine ends by "
        "returning",
        CurrentGoroutine()->id);
  };
  self.tsan_token.Acquire();
  CurrentThread().LeaveRuntime();
  if ((GetSlowSwitchReasons() & kMigratingThreadLocals) != 0) [[unlikely]] {
    ResolveThreadLocalAddresses();
  }
  self.entry(self);
  std::move(on_thread_exit).Cancel();

  ThreadState& thread = CurrentThread();
  if (self.cold_data != nullptr || self.inherited != nullptr || self.has_private_limit ||
      IsLockedOrHasMigratingState(thread)) [[unlikely]] {
    return PrepareToExitSlow(self);
  }
  if (!thread.TryEnterRuntime()) [[unlikely]] {
    ServeRequests(CallKind::kMayWait);
  }
  return false;
}

// Returns only if another goroutine is to run on the same stack.
WEFT_INLINE_IF_OPTIMIZED void ExitAndSwitch(Goroutine& self, bool through_g0) {
  Machine& machine = *GetMachine(CurrentThread());
  if (ExecutionContext* next = ExitGoroutine(machine, self, through_g0)) {
    ExitContext(machine.discarded_context, *next);
  }
}

[[noreturn, gnu::noinline]] void WakeParentAndExit(Goroutine& self, Goroutine& parent,
                                                   bool through_g0) {
  const Machine& machine = *GetMachine(CurrentThread());
  // TryResume makes it runnable if it fails.
  parent.status() == Status::kWaiting ? WakeGoroutine(machine, parent)
                                      : EnqueueNext(*machine.processor, parent);
  ExitAndSwitch(self, through_g0);
  GoroutineMain(nullptr);
}

}  // namespace

void GoroutineMain(ExecutionContext* /*context*/) {
  for (;;) {
    Goroutine& self = *CurrentGoroutine();
    ExitAndSwitch(self, RunClosure(self));
  }
}

WEFT_PRESERVE_NONE ExecutionContext* CalledGoroutineMain(void* erased_parent) {
  auto& parent = *static_cast<Goroutine*>(erased_parent);
  for (Goroutine* self = GetMachine(CurrentThread())->current();;) {
    const bool through_g0 = RunClosure(*self);
    Machine& machine = *GetMachine(CurrentThread());
    Processor& processor = *machine.processor;
    if (--parent.waiter.index != 0 && !through_g0) {
      if (Goroutine* sibling = TakeChildToCall(processor, parent.waiter.slot)) {
        StartOnSameStack(machine, *sibling, self->stack);
        FreeRecord(processor, *std::exchange(self, sibling));
        continue;
      }
    }
    if (through_g0 || !processor.switches.MayBypassG0() || !TryResume(parent)) [[unlikely]] {
      WakeParentAndExit(*self, parent, through_g0);
    }
    SetCurrentGoroutine(machine, parent);
    processor.stacks.default_cache().Put(self->stack);
    FreeRecord(processor, *self);
    return &parent.context;
  }
}

}  // namespace weft::internal
