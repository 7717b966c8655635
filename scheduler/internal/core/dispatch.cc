#include "weft/scheduler/internal/core/dispatch.h"

#include <sched.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/base/atomic.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/process_limits.h"
#include "weft/base/slow_switch.h"
#include "weft/base/spin_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/migrating_state.h"
#include "weft/scheduler/internal/core/next_context.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/run_time.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/run_queue/classify.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/stack/allocator.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

Stack AllocateStack(Processor& processor, const Goroutine& goroutine) {
  const Scheduler& scheduler = GetScheduler();
  const std::size_t limit = scheduler.GetStackLimit(goroutine);
  const Stack stack = processor.stacks.Take(limit);
  if (!stack) {
    Fatal(
        "cannot allocate a stack of %zu bytes for goroutine %lu, one of %ld: %s; %s; raise a "
        "limit, or lower Options::stack_limit",
        limit, goroutine.id, scheduler.processors.CountGoroutines(), strerrordesc_np(errno),
        DescribeMemoryLimits().data());
  }
  return stack;
}

void FreePendingStack(Machine& machine) {
  Scheduler& scheduler = GetScheduler();
  const Stack stack = std::exchange(machine.pending_free_stack, {});
  if (scheduler.is_shutting_down()) {
    const SpinLockHolder holder(scheduler.deferred_stacks_lock);
    scheduler.deferred_stacks.push_back(stack);
  } else {
    machine.processor->stacks.Put(stack, machine.pending_free_limit);
  }
}

// Restores the stack of a dequeued goroutine that has kPacked set. It fails while another thread
// has suspended the goroutine; in task/suspend_parked.h's protocol, it is the resuming side.
bool TryUnpack(Goroutine& goroutine) {
  goroutine.SetStatus(Status::kCopyStack);
  LightFence();
  const bool is_suspended = goroutine.HasFlags(Goroutine::kScan);
  if (!is_suspended) {
    GetScheduler().stack_packer.Unpack(goroutine.stack, goroutine.packed);
    goroutine.machine = nullptr;
    goroutine.ClearFlags(Goroutine::kPacked);
  }
  goroutine.SetStatus(Status::kRunnable);
  return !is_suspended;
}

// Switches to g0, which enqueues `self` if it has yielded.
PendingSwitch SwitchOutThroughG0(Machine& machine, Goroutine& self, bool keeps_thread) {
  Trace({.type = machine.yielded_goroutine == &self ? Event::kYield : Event::kPark,
         .goroutine = &self});
  if (keeps_thread) {
    CheckMayWait();
    LockToThread(self, machine);
    machine.locked_goroutine = &self;
  }
  return {&self.context, SelectG0(machine, nullptr)};
}

// Returns `select_next()`. If the goroutine has state to take to another thread, makes that switch
// here instead, so that the state is saved in this frame.
template <class F>
WEFT_ALWAYS_INLINE PendingSwitch SwitchWithMigratingState(Machine& machine, bool keeps_thread,
                                                          F select_next) {
  const ThreadState& thread = machine.thread();
  // In a simulation, other goroutines also run on a locked goroutine's thread.
  if (!HasMigratingState(thread) || (keeps_thread && !thread.HasRequestFlags(kSimulated))) {
    return select_next();
  }
  CallWithStateSaved(machine, [&] {
    const PendingSwitch pending = select_next();
    SwitchContext(*pending.from, *pending.to);
  });
  return {};
}

// The slow paths of PrepareToYield. As tail calls, they leave it with no registers to save.

[[gnu::noinline]] PendingSwitch YieldPlainThread() {
  sched_yield();
  return {};
}

[[gnu::noinline]] PendingSwitch YieldSlow(Machine& machine, Goroutine& self) {
  const bool keeps_thread = MustKeepThread(machine);
  return SwitchWithMigratingState(machine, keeps_thread, [&] {
    Processor& processor = *machine.processor;
    SetClass(self, RunClass::kReady);
    if (!keeps_thread && !Policy::kYieldsToShared && processor.switches.MayBypassG0() &&
        processor.queue.IsOnFastPath(self)) {
      if (Goroutine* next = processor.queue.Rotate(self))
        return ParkAndSelectNext(machine, self, next);
    }
    machine.yielded_goroutine = &self;
    return SwitchOutThroughG0(machine, self, keeps_thread);
  });
}

}  // namespace

// A thread that suspends the goroutine meanwhile changes its stack only if the flag is clear, so
// each flag is cleared last.
void RestoreStackMappings(Goroutine& goroutine) {
  StackAllocator& allocator = *GetScheduler().stack_allocator;
  if (goroutine.HasFlags(Goroutine::kDisarmed)) {
    allocator.Arm(GetInnermostStack(goroutine));
    goroutine.ClearFlags(Goroutine::kDisarmed);
  }
  if (goroutine.HasFlags(Goroutine::kExcludedFromCoreDump)) {
    allocator.IncludeInCoreDump(goroutine.stack);
    goroutine.ClearFlags(Goroutine::kExcludedFromCoreDump);
  }
}

void Execute(Machine& machine, Goroutine& goroutine) {
  Processor& processor = *machine.processor;
  if (goroutine.HasFlags(Goroutine::kWakeSampled | Goroutine::kLatencySampled)) {
    FinishWakeSample(processor, goroutine);
  }
  if (processor.stacks.flush_requested()) processor.stacks.Flush();
  for (Backoff backoff; !TryResume(goroutine);) {
    if (goroutine.HasFlags(Goroutine::kDisarmed | Goroutine::kExcludedFromCoreDump)) {
      RestoreStackMappings(goroutine);
    } else if (!goroutine.HasFlags(Goroutine::kPacked) || !TryUnpack(goroutine)) {
      backoff.Pause();
    }
  }
  if (!goroutine.has_run()) {
    PrepareFirstRun(machine, goroutine, AllocateStack(processor, goroutine));
    if (goroutine.cold_data != nullptr && goroutine.cold_data->pin_thread) {
      machine.thread().pin_count = 1;
    }
  }
  SetCurrentGoroutine(machine, goroutine);
  Trace({.type = Event::kRun, .goroutine = &goroutine, .processor_id = processor.id});
  SwitchContext(machine.g0_context, goroutine.context);
  if (machine.pending_free_stack) FreePendingStack(machine);
}

bool MustKeepThread(Machine& machine) {
  return IsLockedToThread(machine.thread()) ||
         ((GetSlowSwitchReasons() & kForeignCallbacks) != 0 &&
          machine.foreign_frames.HasForeignFrame(*machine.current())) ||
         HasPendingBlockedSignal(machine);
}

[[gnu::noinline]] PendingSwitch ParkSlow(Machine& machine, Goroutine& self) {
  const bool keeps_thread = MustKeepThread(machine);
  return SwitchWithMigratingState(machine, keeps_thread, [&] {
    return !keeps_thread && machine.processor->switches.MayBypassG0()
               ? ParkAndSelectNext(machine, self, nullptr)
               : SwitchOutThroughG0(machine, self, keeps_thread);
  });
}

[[gnu::noinline]] PendingSwitch ParkAndSelectNext(Machine& machine, Goroutine& self,
                                                  Goroutine* next) {
  Processor& processor = *machine.processor;
  return {&self.context,
          SelectNextContext(machine, processor, next != nullptr ? next : processor.queue.Pop())};
}

PendingSwitch PrepareToYield(ThreadState& thread) {
  Machine* machine = GetMachine(thread);
  if (machine == nullptr) [[unlikely]] {
    return YieldPlainThread();
  }
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Goroutine& self = *machine->current();
  Processor& processor = *machine->processor;
  SaveThreadLocals(*machine, self.thread_locals);
  ReportRunTime(*machine);
  self.SetStatus(Status::kRunnable);
  if (!processor.switches.Increment() || NeedsSlowSwitch(thread) || Policy::kYieldsToShared ||
      !processor.queue.IsOnFastPath(self)) [[unlikely]] {
    return YieldSlow(*machine, self);
  }
  Goroutine* const next = processor.queue.RotateIfBiased(processor.bias, self);
  if (next == nullptr) [[unlikely]] {
    return YieldSlow(*machine, self);
  }
  if (!TrySwitchTo(*machine, *next)) return ParkAndSelectNext(*machine, self, next);
  return {&self.context, &next->context};
}

void YieldOnRequest(Machine& machine, PreemptReason reason) {
  Goroutine& self = *machine.current();
  Processor& processor = *machine.processor;
  SaveThreadLocals(machine, self.thread_locals);
  self.SetStatus(Status::kRunnable);
  IncrementCounter(metrics.preemptions);
  Trace({.type = Event::kYieldOnRequest, .goroutine = &self});
  processor.switches.Increment();
  const PendingSwitch pending = SwitchWithMigratingState(machine, /*keeps_thread=*/false, [&] {
    RequeuePreempted(processor, machine, reason);
    WakeProcessor();
    return PendingSwitch{&self.context, SelectG0(machine, nullptr)};
  });
  if (pending.to != nullptr) SwitchContext(*pending.from, *pending.to);
}

}  // namespace weft::internal
