#include "weft/scheduler/internal/safepoint/stop_the_world.h"

#include <algorithm>
#include <atomic>

#include "absl/functional/function_ref.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/single_writer.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/gc_stw/participant.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// When the calling thread's StopAll no longer waits for safepoints.
[[gnu::tls_model("initial-exec")]] constinit thread_local Nanos safepoint_deadline = kNever;

namespace {

// How long a crashing thread waits for another holder.
constexpr Nanos kCrashLockTimeout = 500 * kMillisecond;

// Once stragglers have used up a timeout, each remaining thread still gets this long to stop.
constexpr Nanos kMinSuspendTimeout = 10 * kMillisecond;

}  // namespace

StopTheWorldLock::StopTheWorldLock(StopMode mode) : mode_(mode) {
  ThreadState& thread = CurrentThread();
  Scheduler* const scheduler = FindScheduler();
  if (scheduler == nullptr || thread.HasRequestFlags(kForked)) return;
  if (thread_holds_stop_lock) {
    ownership_ = Ownership::kShared;
    return;
  }
  if (mode != StopMode::kCrashing) {
    Acquire();
  } else if (!PollUntil(MonotonicNow() + kCrashLockTimeout,
                        [&] { return scheduler->world.TryBeginTurn(self_); })) {
    ownership_ = Ownership::kTimedOut;
    return;
  }
  ownership_ = Ownership::kOwner;
  scheduler->stops_anywhere.store(mode != StopMode::kAtSafepoints, std::memory_order_relaxed);
  thread_holds_stop_lock = true;
}

void StopTheWorldLock::Acquire() {
  Coordinator& world = GetScheduler().world;
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  const RuntimeScope scope(CallKind::kKeepsThread);
  if (self_ == nullptr) {
    world.BeginTurn(nullptr);
  } else {
    for (;;) {
      CallWithSavedRegisters(*self_, [&] { world.BeginTurn(self_); });
      if (self_->lease.Confirm()) break;
      // An earlier SetProcs took the processor. Machines that have one may be waiting for the lock.
      world.EndTurn();
      ServeRequests(CallKind::kKeepsThread);
    }
    self_->holds_stop_lock.store(true, std::memory_order_relaxed);
  }
  ++scope.thread().pin_count;
  AddSingleWriter(scope.thread().no_preempt_depth);
}

StopTheWorldLock::~StopTheWorldLock() {
  if (ownership_ != Ownership::kOwner) return;
  {
    const RawRuntimeScope scope;
    Coordinator& world = GetScheduler().world;
    if (world_stopped()) {
      RecordPause();
      world.StartAll();
    }
    world.EndTurn();
    thread_holds_stop_lock = false;
    if (mode_ == StopMode::kCrashing) return;
    if (self_ != nullptr) self_->holds_stop_lock.store(false, std::memory_order_relaxed);
    --scope.thread().pin_count;
    AddSingleWriter(scope.thread().no_preempt_depth, -1);
  }
  PollRequests(CallKind::kKeepsThread);
}

bool StopTheWorldLock::StopAll(Nanos timeout, Nanos safepoint_timeout) {
  if (ownership_ != Ownership::kOwner) return world_stopped();
  const RawRuntimeScope scope;
  stop_start_time_ = MonotonicNow();
  safepoint_deadline = DeadlineAfter(stop_start_time_, safepoint_timeout);
  const Participant* straggler =
      GetScheduler().world.StopAll(self_, DeadlineAfter(stop_start_time_, timeout));
  safepoint_deadline = kNever;
  if (straggler == nullptr) return true;
  RecordPause();
  const Machine* machine = GetMachine(straggler->thread());
  const Goroutine* goroutine = machine == nullptr ? nullptr : machine->current();
  straggler_ = {.goroutine_id = goroutine == nullptr ? 0 : goroutine->id,
                .is_preemptible = straggler->thread().IsPreemptible()};
  return false;
}

void StopTheWorldLock::RecordPause() const {
  if (mode_ == StopMode::kCrashing) return;  // A trace sink may need a lock that the caller holds.
  metrics.stop_pauses.Record(MonotonicNow() - stop_start_time_);
  TraceSpan("stop the world", stop_start_time_);
}

bool StopTheWorldLock::WithSuspended(Machine& machine, Nanos deadline,
                                     absl::FunctionRef<void()> visit) {
  Coordinator& world = GetScheduler().world;
  if (&machine == self_) {
    CallWithSavedRegisters(machine, visit);
  } else if (world_stopped() || machine.stopped()) {
    visit();
  } else {
    if (const RawRuntimeScope scope; !world.Suspend(machine, deadline)) return false;
    visit();
    const RawRuntimeScope scope;
    world.Resume(machine);
  }
  return true;
}

void StopTheWorldLock::ForEachBusyMachine(Nanos timeout,
                                          absl::FunctionRef<void(const Machine&)> visit) {
  if (!is_held() || !runtime_alive()) return;
  const Nanos deadline = DeadlineAfter(MonotonicNow(), timeout);
  GetScheduler().idle.ForEachMachine([&](Machine& machine) {
    if (&machine == self_ || machine.current() == nullptr) return;
    // A thread that crashed in the middle of StopAll cannot suspend the machines still running.
    if (world_stopped() && !machine.stopped()) return;
    std::ignore =
        WithSuspended(machine, std::max(deadline, MonotonicNow() + kMinSuspendTimeout), [&] {
          if (machine.current() != nullptr) visit(machine);
        });
  });
}

void StopTheWorldLock::ForEachGoroutineOnThread(
    Nanos timeout, absl::FunctionRef<void(const StoppedGoroutine&)> visit) {
  ForEachBusyMachine(timeout, [&](const Machine& machine) {
    visit({*machine.current(), machine.stop_point, machine.in_blocking_call()});
  });
}

void InterruptParticipant(Participant& participant, int /*attempt*/) {
  if (safepoint_deadline != kNever && MonotonicNow() >= safepoint_deadline) {
    GetScheduler().stops_anywhere.store(true, std::memory_order_relaxed);
  }
  ThreadState& thread = participant.thread();
  Machine* machine = GetMachine(thread);
  if (machine == nullptr) return;  // Sysmon stops by itself at the end of its tick.
  if (thread.HasRequestFlags(ThreadState::kWaitingForLease)) machine->lease.Wake();
  // A thread inside the runtime usually stops without a signal. If it does not, the coordinator
  // calls this function again.
  if (!thread.in_runtime.load(std::memory_order_relaxed)) machine->preempt_target->InterruptNow();
}

}  // namespace weft::internal
