#include "weft/scheduler/internal/safepoint/resize.h"

#include <atomic>
#include <utility>

#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/processor_set.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {
namespace {

// Takes the processor of a stopped machine. The machine may have been granted the processor and not
// have woken yet, so this leaves it waiting for another, as it would have left itself.
void EvictMachine(IdleSet::Locked& locked, Machine& machine) {
  Scheduler& scheduler = GetScheduler();
  if (machine.current() != nullptr) {
    RetakeProcessor(locked, machine, PreemptReason::kSliceExpired);
    return;
  }
  IdleSet::Locked::Detach(machine);
  // A reserve machine is started with a goroutine that has already been dequeued.
  if (Goroutine* next = std::exchange(machine.next_goroutine, nullptr)) {
    scheduler.global_queue.Push(next->level(), *next);
  }
  if (machine.locked_goroutine != nullptr) {
    LockToThread(*machine.locked_goroutine, machine);
    scheduler.global_queue.Push(machine.locked_goroutine->level(), *machine.locked_goroutine);
    return;
  }
  if (std::exchange(machine.spinning, false)) scheduler.counters.StopSpinning();
  locked.PutMachine(machine);
}

}  // namespace

void AddIdleProcessor() {
  Scheduler& scheduler = GetScheduler();
  Processor& processor =
      scheduler.processors.AddProcessor(*scheduler.stack_allocator, scheduler.options.stack_limit);
  IdleSet::Locked(scheduler.idle).PutProcessor(processor);
}

bool TryRemoveIdleProcessor() {
  Scheduler& scheduler = GetScheduler();
  if (!IdleSet::Locked(scheduler.idle).TakeProcessor(*scheduler.processors.active().back())) {
    return false;
  }
  scheduler.processors.RemoveLastProcessor();
  return true;
}

void ResizeProcessors(int procs) {
  Scheduler& scheduler = GetScheduler();
  ProcessorSet& processors = scheduler.processors;
  while (processors.active_count() < procs) AddIdleProcessor();
  while (processors.active_count() > procs) {
    Processor& last = *processors.active().back();
    {
      // The lock is needed because a plain thread may be waking this processor.
      IdleSet::Locked locked(scheduler.idle);
      if (!locked.TakeProcessor(last)) {
        EvictMachine(locked, *last.machine.load(std::memory_order_relaxed));
      }
    }
    FlushDeferredIo(last, /*is_holder=*/false);
    processors.RemoveLastProcessor();
  }
  processors.SetProcs(procs);
}

}  // namespace weft::internal
