#include "weft/scheduler/internal/core/handoff.h"

#include <atomic>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/single_writer.h"
#include "weft/scheduler/internal/core/run_time.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/run_queue/classify.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"

namespace weft::internal {
namespace {

// Requires the IdleSet's lock.
void MarkPreempted(Goroutine& goroutine, Machine& machine) {
  LockToThread(goroutine, machine);
  goroutine.SetStatus(Status::kPreempted);
  AddSingleWriter(GetScheduler().preempted_thread_count);
}

// Traces a goroutine that stays on its thread while it gains or loses a processor.
void TraceLeaseChange(Event type, const Machine& machine, const Processor& processor) {
  Trace({.type = type,
         .goroutine = machine.current(),
         .machine_id = machine.id,
         .processor_id = processor.id});
}

// Lets a dequeued, locked goroutine continue on its own thread.
void ResumeLocked(IdleSet::Locked& locked, Processor& processor, Goroutine& goroutine) {
  Machine& machine = *goroutine.machine;
  goroutine.ClearFlags(Goroutine::kLockedToThread);
  if (goroutine.status() == Status::kPreempted) {
    goroutine.SetStatus(Status::kRunning);
    StartRunTimer(machine);
    AddSingleWriter(GetScheduler().preempted_thread_count, -1);
    TraceLeaseChange(Event::kRun, machine, processor);
  }
  locked.Attach(machine, processor);
}

}  // namespace

void WakeProcessor() {
  Scheduler& scheduler = GetScheduler();
  if (!scheduler.counters.TryStartFirstSpinner()) return;
  {
    IdleSet::Locked locked(scheduler.idle);
    Processor* processor = locked.TakeProcessor();
    if (processor != nullptr && locked.StartMachine(*processor, /*spinning=*/true)) return;
    // This is under the lock, so a machine that idles its processor later also rechecks later.
    scheduler.counters.StopSpinning();
  }
  // The blocking poller's machine is the only idle thread that is not in the IdleSet.
  if (scheduler.idle.has_thread_shortage() && scheduler.poller.acquired()) {
    scheduler.poller.Interrupt();
  }
}

void RequestPreemptionFor(Level level) {
  Scheduler& scheduler = GetScheduler();
  if (scheduler.backlogs.TryClaimPreemption(level)) scheduler.world.NudgeMonitor();
}

void WakePollerForTimer(Nanos expiry_time) {
  Scheduler& scheduler = GetScheduler();
  FullFence();  // See state/blocking_poller.h.
  if (scheduler.counters.idle_processors() > 0 && !scheduler.poller.WakeBy(expiry_time)) {
    WakeProcessor();
  }
}

void HandOffProcessor(Machine& machine) {
  {
    IdleSet::Locked locked(GetScheduler().idle);
    if (StartMachineIfWork(locked, IdleSet::Locked::Detach(machine))) return;
  }
  RecheckIdleWork();
}

void HandOffForBlockingCall(Machine& machine) {
  {
    IdleSet::Locked locked(GetScheduler().idle);
    Processor& processor = RetakeProcessor(locked, machine, PreemptReason::kBlocked);
    if (TryResumeNextPreempted(locked, processor) || StartMachineIfWork(locked, processor)) return;
  }
  RecheckIdleWork();
}

void YieldProcessor(Machine& machine, PreemptReason reason) {
  IdleSet& idle = GetScheduler().idle;
  IdleSet::Locked locked(idle);
  if (!idle.has_available_machine()) return;
  Processor& processor = RetakeProcessor(locked, machine, reason);
  if (!TryResumeNextPreempted(locked, processor)) {
    locked.StartMachine(processor, /*spinning=*/false);
  }
}

bool TryAcquireProcessor(Machine& machine) {
  IdleSet::Locked locked(GetScheduler().idle);
  Processor* processor = locked.TakeProcessor();
  if (processor != nullptr) locked.Attach(machine, *processor);
  return processor != nullptr;
}

void LockToThread(Goroutine& goroutine, Machine& machine) {
  goroutine.machine = &machine;
  goroutine.SetFlags(Goroutine::kLockedToThread);
}

void StartLockedMachine(Processor& processor, Goroutine& goroutine) {
  const Machine& machine = *goroutine.machine;
  // The goroutine may have been woken while its machine is still handing off its own processor.
  for (Backoff backoff; machine.lease.held();) backoff.Pause();
  IdleSet::Locked locked(GetScheduler().idle);
  ResumeLocked(locked, processor, goroutine);
}

Processor& RetakeProcessor(const IdleSet::Locked& /*locked*/, Machine& machine,
                           PreemptReason reason) {
  Goroutine& goroutine = *machine.current();
  Processor& processor = IdleSet::Locked::Detach(machine);
  const bool is_blocked = reason == PreemptReason::kBlocked;
  IncrementCounter(is_blocked ? metrics.handoffs : metrics.preemptions);
  TraceLeaseChange(is_blocked ? Event::kHandOff : Event::kPreempt, machine, processor);
  processor.switches.RequestCheck();
  if (is_blocked) {
    ReportRunTime(machine);
    goroutine.SetStatus(Status::kSyscall);
  } else {
    MarkPreempted(goroutine, machine);
    RequeuePreempted(processor, machine, reason);
  }
  return processor;
}

void RequeuePreempted(Processor& processor, const Machine& machine, PreemptReason reason) {
  Goroutine& goroutine = *machine.current();
  ReportRunTime(machine);
  processor.switches.RequestCheck();
  // A thread that waits for a libc lock cannot lend its priority to the holder.
  const bool needs_normal_priority =
      machine.thread().lock_count != 0 &&
      GetPriorityIndex(goroutine.level()) > GetPriorityIndex(kDefaultLevel);
  if (reason == PreemptReason::kWakeupPreemption && !needs_normal_priority) {
    return processor.queue.PushFront(processor.queue.level(), goroutine);
  }
  processor.queue.EndSlice();
  SetClass(goroutine, RunClass::kBatch);
  GetScheduler().global_queue.Push(
      needs_normal_priority ? ReplaceClass(kDefaultLevel, RunClass::kBatch) : goroutine.level(),
      goroutine);
}

bool TryResumeNextPreempted(IdleSet::Locked& locked, Processor& processor) {
  Scheduler& scheduler = GetScheduler();
  if (scheduler.preempted_thread_count.load(std::memory_order_relaxed) == 0) return false;
  // Only the scheduling loop can do these two jobs.
  const Nanos now = MonotonicNow();
  if (processor.timers.earliest() <= now ||
      processor.has_deferred_io.load(std::memory_order_relaxed)) {
    return false;
  }
  Goroutine* const next = SelectGoroutine(scheduler, processor, now).goroutine;
  if (next == nullptr) return false;
  if (next->status() != Status::kPreempted) {
    processor.queue.PushFront(processor.queue.level(), *next);
    return false;
  }
  ResumeLocked(locked, processor, *next);
  return true;
}

bool StartMachineIfWork(IdleSet::Locked& locked, Processor& processor) {
  if (!HasWork(GetScheduler(), processor)) {
    processor.selector.Reset();
    locked.PutProcessor(processor);
    return false;
  }
  return locked.StartMachine(processor, /*spinning=*/false);
}

void RecheckIdleWork() {
  Scheduler& scheduler = GetScheduler();
  scheduler.counters.PrepareToRecheck(/*was_spinning=*/false);
  const Nanos earliest_timer = scheduler.processors.GetEarliestTimer();
  if (scheduler.processors.HasQueuedGoroutine()) {
    WakeProcessor();
  } else if (earliest_timer != kNever || scheduler.poller.HasIoWaiters()) {
    WakePollerForTimer(earliest_timer);
  }
}

bool ReacquireProcessorOrEnqueue(Machine& machine) {
  Scheduler& scheduler = GetScheduler();
  Level level;
  {
    // Taking the lock also waits for a thread that has revoked the lease and is still retaking.
    IdleSet::Locked locked(scheduler.idle);
    Goroutine& goroutine = *machine.current();
    if (goroutine.status() != Status::kSyscall) return machine.lease.held();
    SetBoost(goroutine, Goroutine::kMaxBoost);
    level = goroutine.level();
    if (Processor* processor = locked.TakeProcessor()) {
      goroutine.SetStatus(Status::kRunning);
      StartRunTimer(machine);
      processor->queue.SetLevel(level);
      locked.Attach(machine, *processor);
      TraceLeaseChange(Event::kRun, machine, *processor);
      return true;
    }
    // A machine checks the global queue under this lock before it idles its processor.
    MarkPreempted(goroutine, machine);
    scheduler.global_queue.Push(level, goroutine);
  }
  RequestPreemptionFor(level);
  return false;
}

}  // namespace weft::internal
