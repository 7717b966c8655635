#include "weft/scheduler/internal/monitor/sysmon.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fault_injection.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/gc_stw/participant.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/monitor/preemption.h"
#include "weft/scheduler/internal/monitor/sysmon_tick.h"
#include "weft/scheduler/internal/safepoint/resize.h"
#include "weft/scheduler/internal/state/blocking_poller.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/syscall/call.h"

namespace weft::internal {

void Sysmon::Run() {
  Coordinator& world = scheduler_.world;
  const RawRuntimeScope scope;
  Participant self(scope.thread());
  world.Join(self);
  world.LeaveSafe(self);
  interval_ = kMaxSysmonInterval;
  // The acquire load pairs with Stop.
  for (int idle_tick_count = 0; !stop_requested_.load(std::memory_order_acquire);) {
    if (scheduler_.idle.has_retired_machine() && world.TryBeginTurn(&self)) {
      oversubscription_.DiscardSample();
      scheduler_.idle.DismissRetiredMachines();
      world.EndTurn();
    }
    idle_tick_count = IsIdle() ? idle_tick_count + 1 : 0;
    if (idle_tick_count < kIdleTicksBeforeSleep) {
      world.MonitorNap(self, RunTick(MonotonicNow()));
    } else {
      SleepWhileIdle(self);
      idle_tick_count = 0;
    }
    if (idle_tick_count == 0) scavenger_.NotifyActivity();
  }
  world.EnterSafe(self);
  world.Leave(self);
}

void Sysmon::Stop() {
  stop_requested_.store(true, std::memory_order_release);
  scheduler_.world.NudgeMonitor();
}

bool Sysmon::IsIdle() const {
  return scheduler_.counters.idle_processors() == scheduler_.processors.procs() &&
         !scheduler_.processors.has_extra() && !scheduler_.idle.has_thread_shortage() &&
         !scheduler_.idle.has_retired_machine();
}

void Sysmon::SleepWhileIdle(Participant& self) {
  Coordinator& world = scheduler_.world;
  for (;;) {
    Nanos next_call_time = kNever;
    // The observer runs after a wake-up can no longer be missed, so its result is never stale.
    world.MonitorSleep(self, kNever, [&] {
      if (!IsIdle()) return false;
      world.EnterSafe(self);
      next_call_time = observer.on_idle();
      world.LeaveSafe(self);
      return next_call_time == kNever;
    });
    if (next_call_time == kNever) return;
    world.MonitorSleep(self, next_call_time, [this] { return IsIdle(); });
    if (MonotonicNow() < next_call_time || stop_requested_.load(std::memory_order_relaxed)) return;
  }
}

Nanos Sysmon::RunTick(Nanos now) {
  observer.on_tick(now);
  const Nanos max_interval =
      std::clamp(scheduler_.options.time_slice.count() / 2, kMinSysmonInterval, kMaxSysmonInterval);
  interval_ = ShouldInjectFault(4) ? kMinSysmonInterval : std::min(2 * interval_, max_interval);
  next_tick_time_ = kNever;

  const std::span<Processor*> stalled = ObserveProcessors(now);
  priority_inheritance_.RunTick(scheduler_, now);
  // Otherwise the machine that waits in the poller collects the events.
  if (IsSaturated()) CollectEvents(!stalled.empty(), now);
  for (Processor* processor : scheduler_.processors.active()) {
    if (ticks_[processor->id].machine() != nullptr) {
      processor->switches.RequestCheck();
    } else {
      FlushDeferredIo(*processor, /*is_holder=*/false);  // It may be waiting for a thread.
    }
  }
  RetakeStalled(stalled, now);
  AdjustProcessorCount(now);
  thread_budget_.RunTick(scheduler_, now);

  if (scheduler_.counters.idle_processors() > 0) {
    if (scheduler_.backlogs.levels() != 0 || !scheduler_.global_queue.empty()) WakeProcessor();
    // A machine that was going to wait for its own timer may have found a goroutine instead.
    const Nanos earliest_timer = scheduler_.processors.GetEarliestTimer();
    if (earliest_timer != kNever || scheduler_.poller.HasIoWaiters())
      WakePollerForTimer(earliest_timer);
  }

  const Nanos end_time = MonotonicNow();
  const bool competes_for_cpu = interval_ > kMinSysmonInterval && !stalled.empty() && IsSaturated();
  const Nanos min_interval =
      competes_for_cpu
          ? std::min(kSysmonSleepFactor * (end_time - now + kSysmonWakeupCost), max_interval)
          : 0;
  return std::max(std::clamp(next_tick_time_, end_time + kMinSysmonInterval, end_time + interval_),
                  end_time + min_interval);
}

// Returns false if an idle processor would take any work that waits.
bool Sysmon::IsSaturated() const {
  return scheduler_.counters.idle_processors() == 0 || scheduler_.idle.has_thread_shortage();
}

std::span<Processor*> Sysmon::ObserveProcessors(Nanos now) {
  std::array<Processor*, kLevelCount> backlogs{};
  const bool is_saturated = IsSaturated();
  std::size_t stalled_count = 0;
  for (Processor* processor : scheduler_.processors.active()) {
    SysmonTick& tick = ticks_[processor->id];
    ForEachLevel(tick.Update(*processor, is_saturated, now), [&](Level level) {
      Processor*& longest = backlogs[level];
      if (longest == nullptr || processor->queue.length(level) > longest->queue.length(level)) {
        longest = processor;
      }
    });
    if (tick.machine() != nullptr && tick.stalled()) stalled_[stalled_count++] = processor;
  }
  const auto stalled = std::span(stalled_).first(stalled_count);
  const auto get_level = [this](const Processor* processor) {
    return ticks_[processor->id].level();
  };
  std::ranges::sort(stalled, std::greater(), get_level);
  scheduler_.backlogs.Publish(backlogs,
                              stalled.empty() || !is_saturated ? 0 : get_level(stalled.front()));
  return stalled;
}

// Does for the processors that are stalled, or have no thread, what their checks would do.
void Sysmon::CollectEvents(bool is_any_stalled, Nanos now) {
  WakeList woken;
  for (Processor* processor : scheduler_.processors.active()) {
    const SysmonTick& tick = ticks_[processor->id];
    if (tick.machine() != nullptr && !tick.stalled()) continue;
    if (processor->timers.earliest() <= now) processor->timers.FireExpired(nullptr, now, woken);
  }
  BlockingPoller& poller = scheduler_.poller;
  if (now - poller.last_poll_time() > kMaxPollInterval) poller.PollWithoutBlocking(now, woken);
  EnqueueWoken(nullptr, woken, is_any_stalled ? WakeCause::kDelayedEvent : WakeCause::kEvent);
}

void Sysmon::RetakeStalled(std::span<Processor* const> stalled, Nanos now) {
  for (Processor* processor : stalled) FlushDeferredIo(*processor, /*is_holder=*/false);
  const bool is_saturated = IsSaturated();
  PreemptionPlanner planner(scheduler_, now);
  for (Processor* processor : stalled) {
    SysmonTick& tick = ticks_[processor->id];
    Machine& machine = *tick.machine();
    const Goroutine* const goroutine = machine.current();
    if (goroutine == nullptr) continue;
    const bool has_work =
        is_saturated && (HasWork(scheduler_, *processor) || scheduler_.backlogs.levels() != 0 ||
                         scheduler_.poller.HasIoWaiters());
    if (IsBlocked(machine, tick, has_work, now)) {
      interval_ = kMinSysmonInterval;
      AddRetake({.processor = processor, .machine = &machine});
      continue;
    }
    if (!is_saturated) continue;

    const std::optional<PreemptionDecision> decision = planner.Decide(*processor, *goroutine, tick);
    if (decision) Preempt(*processor, *decision, now);
    if (!decision || !decision->is_immediate) {
      const Nanos event_time = scheduler_.global_queue.empty() ? processor->timers.earliest() : 0;
      const Nanos preemption_time = tick.run_start_time() + kMinRunTime;
      next_tick_time_ =
          std::min(next_tick_time_, preemption_time > now ? std::max(preemption_time, event_time)
                                                          : processor->timers.earliest());
    }
  }
  ExecuteRetakes();
}

void Sysmon::Preempt(Processor& processor, const PreemptionDecision& decision, Nanos now) {
  SysmonTick& tick = ticks_[processor.id];
  Machine& machine = *tick.machine();
  const Retake retake = {.processor = &processor, .machine = &machine, .reason = decision.reason};
  const bool can_retake = CanRetakeFromRunning(machine, tick, now);
  if (decision.is_immediate || !can_retake) {
    interval_ = std::min(interval_, kSysmonIntervalAfterPreemption);
    can_retake ? AddRetake(retake) : RequestYield(retake);
    return;
  }
  RequestYield(retake);  // The reason may have changed since an earlier request.
  if (tick.yield_request_time()) return;
  tick.RecordYieldRequest(now);
  machine.preempt_target->InterruptWhenRunning();
}

bool Sysmon::CanRetakeFromRunning(const Machine& machine, const SysmonTick& tick, Nanos now) const {
  if (!scheduler_.preempter->interrupts() || !machine.thread().IsPreemptible()) return false;
  if (scheduler_.idle.has_available_machine() || thread_budget_.needs_processor()) return true;
  // With no thread to spare, the goroutine may be spinning on a lock that a preempted one holds.
  return scheduler_.idle.machine_count() > scheduler_.processors.active_count() &&
         (now - tick.run_start_time()) / kSliceMultiplierAtThreadLimit >=
             scheduler_.options.time_slice.count();
}

bool Sysmon::IsBlocked(Machine& machine, SysmonTick& tick, bool has_work, Nanos now) {
  if (machine.thread().in_runtime.load(std::memory_order_relaxed)) return false;
  if (CallSite* site = machine.call_site.load(std::memory_order_relaxed)) {
    const Nanos call_age = now - tick.call_start_time();
    return call_age >= kIdleRetakeDelay ||
           (has_work && scheduler_.handoff_policy->Retakes(*site, call_age));
  }
  return (has_work || now - tick.probe_time() >= kIdleRetakeDelay) && tick.ProbeIsAsleep(now);
}

void Sysmon::AdjustProcessorCount(Nanos now) {
  int change = oversubscription_.Update(scheduler_, now);
  if (change > 0) {
    CountHeuristic(Heuristic::kExtraProcessor);
    AddIdleProcessor();
    WakeProcessor();
  } else if (change < 0) {
    while (change++ < 0 && scheduler_.processors.has_extra() && TryRemoveExtraProcessor()) {
    }
    RecheckIdleWork();
  }
}

bool Sysmon::TryRemoveExtraProcessor() {
  if (TryRemoveIdleProcessor()) return true;
  Processor* const last = scheduler_.processors.active().back();
  Machine* const holder = last->machine.load(std::memory_order_acquire);
  if (holder == nullptr || scheduler_.counters.idle_processors() > 0) return false;
  AddRetake({.processor = last, .machine = holder, .removes_processor = true});
  ExecuteRetakes();
  return scheduler_.processors.active().back() != last;
}

void Sysmon::AddRetake(const Retake& retake) {
  retake.machine->lease.RequestRevoke();
  retakes_[retake_count_++] = retake;
}

void Sysmon::ExecuteRetakes() {
  if (retake_count_ == 0) return;
  HeavyFence();
  for (const Retake& retake : std::span(retakes_).first(std::exchange(retake_count_, 0))) {
    if (!TryRetake(retake)) RequestYield(retake);
  }
}

bool Sysmon::TryRetake(const Retake& retake) {
  Machine& machine = *retake.machine;
  Processor& processor = *retake.processor;
  bool started_machine = false;
  {
    IdleSet::Locked locked(scheduler_.idle);
    if (!machine.lease.TryRevoke()) return false;
    const bool is_stale = machine.processor != &processor ||
                          (!retake.removes_processor &&
                           processor.switches.count() != ticks_[processor.id].switch_count());
    const bool is_forbidden =
        machine.holds_stop_lock.load(std::memory_order_relaxed) ||
        (retake.reason != PreemptReason::kBlocked && !machine.thread().IsPreemptible());
    if (is_stale || is_forbidden) {
      // The thread needs no wake-up: it takes this lock before it sleeps for the lease.
      std::ignore = machine.lease.Grant();
      return false;
    }
    machine.thread().ClearRequestFlags(ThreadState::kPreempt);
    RetakeProcessor(locked, machine, retake.reason);
    started_machine = !retake.removes_processor && (TryResumeNextPreempted(locked, processor) ||
                                                    StartMachineIfWork(locked, processor));
  }
  if (retake.removes_processor) scheduler_.processors.RemoveLastProcessor();
  if (!started_machine) RecheckIdleWork();
  // A blocking call notices the revocation when it returns.
  if (!machine.in_blocking_call()) machine.preempt_target->InterruptWhenRunning();
  return true;
}

// Asks the thread to give up its processor at its next runtime call or interruption.
void Sysmon::RequestYield(const Retake& retake) {
  Processor& processor = *retake.processor;
  if (retake.reason == PreemptReason::kBlocked) return;
  processor.preempt_request.Send(retake.machine->thread(), ticks_[processor.id].switch_count(),
                                 retake.reason);
}

}  // namespace weft::internal
