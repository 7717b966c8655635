#include "weft/scheduler/internal/monitor/thread_budget.h"

#include <algorithm>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

constexpr Nanos kDeadlockCheckDelay = kSecond;

// Threads are probed one at a time, so a single observation could miss a wake-up between them.
constexpr int kObservationsBeforeReport = 3;

// Returns an idle processor that is ready to run `goroutine`, which the caller has dequeued. If
// there is none, enqueues the goroutine again.
Processor* TakeProcessorOrEnqueue(Scheduler& scheduler, IdleSet::Locked& locked,
                                  Goroutine& goroutine) {
  Processor* const processor = locked.TakeProcessor();
  if (processor == nullptr) {
    scheduler.global_queue.Push(goroutine.level(), goroutine);
  } else {
    processor->queue.SetLevel(goroutine.level());
  }
  return processor;
}

// Gives idle processors to queued goroutines that are locked to a thread. Returns whether it did.
bool StartLockedGoroutines(Scheduler& scheduler) {
  int remaining = scheduler.counters.idle_processors();
  WakeList goroutines =
      scheduler.processors.RemoveQueuedIf(kAllLevels, [&](const Goroutine& goroutine) {
        return goroutine.HasFlags(Goroutine::kLockedToThread) && remaining-- > 0;
      });
  const bool found_any = !goroutines.empty();
  while (auto* goroutine = static_cast<Goroutine*>(goroutines.PopFront())) {
    Processor* processor;
    {
      IdleSet::Locked locked(scheduler.idle);
      processor = TakeProcessorOrEnqueue(scheduler, locked, *goroutine);
    }
    if (processor != nullptr) StartLockedMachine(*processor, *goroutine);
  }
  return found_any;
}

bool AppearsDeadlocked(const Scheduler& scheduler) {
  const IdleSet& idle = scheduler.idle;
  bool all_wait_forever = true;
  // A goroutine that an event wakes can run if it has kept a thread, or on the reserve.
  bool can_serve_event = idle.machine_count() >= scheduler.options.max_threads &&
                         -idle.available_count() < idle.reserve_size();
  idle.ForEachMachine([&](const Machine& machine) {
    all_wait_forever = all_wait_forever && machine.probe.WaitsForever();
    can_serve_event |= machine.current() == nullptr;
  });
  const bool expects_event =
      scheduler.poller.HasIoWaiters() || scheduler.processors.HasPendingTimer();
  return all_wait_forever && !(can_serve_event && expects_event) && !scheduler.HasUserThreads();
}

}  // namespace

void ThreadBudget::RunTick(Scheduler& scheduler, Nanos now) {
  if (scheduler.idle.has_available_machine()) {
    *this = {};
    return;
  }
  shortage_start_time_ = std::min(shortage_start_time_, now);
  if (now - shortage_start_time_ < kThreadShortageDelay || now < next_scan_time_) return;

  StartReserveMachineIfNeeded(scheduler, now);
  if (!scheduler.idle.has_thread_shortage() || StartLockedGoroutines(scheduler)) {
    next_deadlock_check_time_ = kNever;
    deadlock_observation_count_ = 0;
  } else {
    CheckForDeadlock(scheduler, now);
  }
  RecheckIdleWork();  // The scans have hidden goroutines from the machines.
  next_scan_time_ = now + ((MonotonicNow() - now) * kQueueScanDelayFactor);
}

void ThreadBudget::StartReserveMachineIfNeeded(Scheduler& scheduler, Nanos now) {
  IdleSet& idle = scheduler.idle;
  needs_processor_ = false;
  const int in_use_count = -idle.available_count();
  if (in_use_count >= idle.reserve_size()) return;

  bool has_candidate = false;
  WakeList removed =
      scheduler.processors.RemoveQueuedIf(kWokenLevels, [&](const Goroutine& goroutine) {
        const bool is_entitled = goroutine.has_run() ? in_use_count < GetReserveForWoken(idle)
                                                     : IsUnstartedTimerCallback(goroutine);
        if (has_candidate || goroutine.HasFlags(Goroutine::kLockedToThread) || !is_entitled) {
          return false;
        }
        has_candidate = true;
        if (std::exchange(candidate_id_, goroutine.id) != goroutine.id) candidate_time_ = now;
        return now - candidate_time_ >= kReserveThreadDelay && idle.idle_machine_count() > 0 &&
               scheduler.counters.idle_processors() > 0;
      });
  if (!has_candidate) candidate_id_ = 0;
  if (!has_candidate || now - candidate_time_ < kReserveThreadDelay) return;

  IdleSet::Locked locked(idle);
  auto* const goroutine = static_cast<Goroutine*>(removed.PopFront());
  if (idle.idle_machine_count() == 0) {
    if (goroutine != nullptr) scheduler.global_queue.Push(goroutine->level(), *goroutine);
    locked.RequestReserveMachine();
  } else if (goroutine == nullptr) {
    needs_processor_ = true;
  } else if (Processor* processor = TakeProcessorOrEnqueue(scheduler, locked, *goroutine)) {
    CountHeuristic(Heuristic::kReserveThread);
    locked.StartReserveMachine(*processor, *goroutine);
    candidate_id_ = 0;
    next_deadlock_check_time_ = kNever;
  }
}

void ThreadBudget::CheckForDeadlock(Scheduler& scheduler, Nanos now) {
  next_deadlock_check_time_ = std::min(next_deadlock_check_time_, now + kDeadlockCheckDelay);
  if (now < next_deadlock_check_time_) return;
  next_deadlock_check_time_ = now + (kDeadlockCheckDelay / 2);
  deadlock_observation_count_ = AppearsDeadlocked(scheduler) ? deadlock_observation_count_ + 1 : 0;
  if (deadlock_observation_count_ == 0) return;
  IdleSet::Locked(scheduler.idle).ReleaseReserve();
  if (deadlock_observation_count_ < kObservationsBeforeReport) return;
  const int thread_count = scheduler.idle.machine_count();
  Fatal("thread exhaustion: all %d threads wait for goroutines that have no thread to run on; %s",
        thread_count,
        thread_count < scheduler.options.max_threads ? "the system refuses to make another"
                                                     : "raise Options::max_threads");
}

}  // namespace weft::internal
