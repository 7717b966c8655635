// Stealing is delayed. A thief records what is queued, waits for as long as a migration would cost,
// and steals only from a queue in which some of that work still waits. Goroutines that exchange
// short pieces of work therefore stay on one processor, and their locks stay biased.

#include "weft/scheduler/internal/core/find_runnable.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/processor_set.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// Enqueues `woken` on the caller's processor, and wakes another processor if there is a surplus.
void EnqueueLocally(Processor& processor, WakeList& woken) {
  if (woken.empty()) return;
  if (EnqueueWoken(&processor, woken, WakeCause::kEvent) != 0 &&
      processor.queue.size() + GetScheduler().global_queue.size() > 1)
    WakeProcessor();
}

// Fires the expired timers of `owner` on `processor`, which the caller holds.
void FireTimers(Processor& processor, Processor& owner, Nanos now) {
  if (owner.timers.earliest() > now) return;
  WakeList woken;
  owner.timers.FireExpired(&processor.bias, now, woken);
  EnqueueLocally(processor, woken);
}

// Wakes another processor if the queued goroutines will take long to run.
void WakeProcessorForBacklog(const Scheduler& scheduler, Processor& processor, Nanos now) {
  const Nanos elapsed = now - std::exchange(processor.last_check.time, now);
  const auto switch_count = static_cast<Nanos>(processor.switches.CountSinceCheck());
  if (scheduler.counters.idle_processors() == 0 || switch_count < Nanos{kMaxBatchSize}) return;
  const Nanos backlog = Nanos{processor.queue.size()} + scheduler.global_queue.size() - 1;
  if (backlog > 0 && elapsed / switch_count > kMaxBacklogTime / backlog) WakeProcessor();
}

// Does the work that a processor must do regularly, however busy it is, and then selects a
// goroutine.
Goroutine* RunCheck(Scheduler& scheduler, Processor& processor) {
  const Nanos now = MonotonicNow();
  FlushDeferredIo(processor, /*is_holder=*/true);
  FireTimers(processor, processor, now);
  WakeProcessorForBacklog(scheduler, processor, now);

  const auto [goroutine, check_interval] = SelectGoroutine(scheduler, processor, now);
  processor.switches.FinishCheck(check_interval, IsTracing());
  if (scheduler.is_shutting_down() || scheduler.idle.available_count() < 0) {
    processor.switches.RequestCheck();
  }
  return goroutine;
}

// One round of a thief's search: a snapshot of every queue, a delay, and a comparison.
class StealScan {
 public:
  explicit StealScan(const ProcessorSet& processors) : processors_(processors.active()) {
    for (const Processor* processor : processors_) {
      Observation& observation = observations_[processor->id];
      observation.queue = processor->queue.TakeSnapshot();
      observation.switch_count = processor->switches.count();
      if (observation.queue.empty()) continue;
      const bool is_long = processor->queue.size() >= kImmediateStealLength;
      observation.only_if_stalled =
          !is_long && processor->steal_backoff.PrefersLocality(start_time_);
      found_work_ = true;
      skip_delay_ |= is_long;
      delay_ = std::max(delay_, processor->steal_backoff.GetStealDelay(start_time_));
    }
  }

  bool found_work() const { return found_work_; }
  Nanos delay() const { return delay_; }

  // Spins for delay(), or until the global queue has work.
  void Wait(const GlobalQueue& global_queue) const {
    SpinUntil(MonotonicNow() + delay_, [&] { return skip_delay_ || !global_queue.empty(); });
  }

  // Returns the index of the processor that the policy would steal from first.
  std::uint32_t ChooseFirstVictim(std::uint32_t random) const {
    if (!Policy::kChoosesVictim) return random;
    std::array<std::uint32_t, kMaxProcs> lengths;
    for (const Processor* processor : processors_) lengths[processor->id] = processor->queue.size();
    return Policy::ChooseVictim(std::span(lengths).first(processors_.size()), random);
  }

  // Calls `steal` for each processor whose work has waited since the snapshot, with the most urgent
  // level of that work. Starts at `first_index`, and returns the first result that is not null.
  template <class F>
  std::invoke_result_t<F, Processor&, Level> FindVictim(std::size_t first_index, F steal) const {
    for (std::size_t i = 0; i < processors_.size(); ++i) {
      Processor& processor = *processors_[(first_index + i) % processors_.size()];
      const Observation& observation = observations_[processor.id];
      if (observation.queue.empty()) continue;
      LevelMask levels = 0;
      if (processor.switches.count() == observation.switch_count) {
        levels = processor.queue.GetLevels();
      } else if (!observation.only_if_stalled) {
        levels = processor.queue.GetDelayedLevels(observation.queue);
      }
      if (levels == 0) continue;
      if (auto stolen = steal(processor, GetMostUrgent(levels))) return stolen;
    }
    return nullptr;
  }

 private:
  struct Observation {
    LocalQueue::Snapshot queue;
    std::uint64_t switch_count;
    bool only_if_stalled;
  };

  const std::span<Processor* const> processors_;
  const Nanos start_time_ = MonotonicNow();
  Nanos delay_ = kMigrationCost;
  bool found_work_ = false;
  bool skip_delay_ = false;
  std::array<Observation, kMaxProcs> observations_;
};

// Polls descriptors, then fires the timers of every processor.
Goroutine* PollForRunnable(Scheduler& scheduler, Machine& machine) {
  Processor& processor = *machine.processor;
  if (scheduler.poller.HasIoWaiters()) {
    WakeList woken;
    scheduler.poller.PollWithoutBlocking(MonotonicNow(), woken);
    EnqueueLocally(processor, woken);
  }
  if (processor.queue.empty() && scheduler.processors.GetEarliestTimer() != kNever) {
    const Nanos now = RuntimeNow();
    for (Processor* owner : scheduler.processors.active()) FireTimers(processor, *owner, now);
  }
  return FindLocalRunnable(machine);
}

Goroutine* StealWork(Scheduler& scheduler, Machine& machine) {
  Processor& processor = *machine.processor;
  processor.steal_backoff.RecordOutOfWork(MonotonicNow());
  for (Nanos remaining = kMaxSpinTime; remaining > 0 && !machine.stop_requested();) {
    const StealScan scan(scheduler.processors);
    scan.Wait(scheduler.global_queue);
    remaining -= scan.delay();
    if (Goroutine* found = PollForRunnable(scheduler, machine)) return found;
    Goroutine* stolen = scan.FindVictim(
        scan.ChooseFirstVictim(processor.random.Uniform(kMaxProcs)),
        [&](Processor& victim, Level level) {
          Goroutine* const first = Steal(processor, victim, level, kMaxBatchSize);
          if (first != nullptr)
            processor.steal_backoff.RecordSteal(victim.steal_backoff, MonotonicNow());
          return first;
        });
    if (stolen != nullptr) return stolen;
  }
  return nullptr;
}

void StartSpinning(Scheduler& scheduler, Machine& machine) {
  if (!std::exchange(machine.spinning, true)) scheduler.counters.StartSpinning();
}

void StopSpinning(Scheduler& scheduler, Machine& machine) {
  if (!std::exchange(machine.spinning, false)) return;
  scheduler.counters.StopSpinning();
  // Other threads may have enqueued more work and relied on this machine to find it.
  FullFence();
  if (scheduler.processors.HasQueuedGoroutine()) WakeProcessor();
}

// Only another busy processor, or a plain thread that was just woken, can create work soon.
bool ShouldStartSpinning(const Scheduler& scheduler, Machine& machine) {
  const int processor_count = scheduler.processors.active_count();
  return (std::exchange(machine.woke_plain_thread, false) ||
          processor_count - scheduler.counters.idle_processors() > 1) &&
         scheduler.counters.AllowsAnotherSpinner(processor_count);
}

// Idles the machine's processor. Returns false, with a processor held, if there is work after all.
bool TryReleaseProcessor(Scheduler& scheduler, Machine& machine) {
  {
    IdleSet::Locked locked(scheduler.idle);
    if (!scheduler.global_queue.empty()) return false;
    locked.PutProcessor(IdleSet::Locked::Detach(machine));
  }
  scheduler.counters.PrepareToRecheck(std::exchange(machine.spinning, false));

  const StealScan scan(scheduler.processors);
  if (scan.found_work()) scan.Wait(scheduler.global_queue);
  const bool missed_work =
      !scheduler.global_queue.empty() ||
      scan.FindVictim(0, [](Processor& victim, Level /*level*/) { return &victim; }) != nullptr;
  if (!missed_work || !TryAcquireProcessor(machine)) return true;
  StartSpinning(scheduler, machine);
  return false;
}

}  // namespace

Goroutine* FindLocalRunnable(Machine& machine) {
  Processor& processor = *machine.processor;
  Scheduler& scheduler = GetScheduler();
  if (!processor.switches.IsCheckDue()) {
    if (Goroutine* next = processor.queue.Pop()) return next;
    if (!HasWork(scheduler, processor) && scheduler.backlogs.levels() == 0) {
      processor.selector.Reset();
      return nullptr;
    }
  }
  return RunCheck(scheduler, processor);
}

Goroutine* FindRunnable(Machine& machine) {
  Scheduler& scheduler = GetScheduler();
  while (!machine.stop_requested()) {
    Goroutine* found = FindLocalRunnable(machine);
    if (found == nullptr) found = PollForRunnable(scheduler, machine);
    if (found == nullptr && (machine.spinning || ShouldStartSpinning(scheduler, machine))) {
      StartSpinning(scheduler, machine);
      found = StealWork(scheduler, machine);
    }
    if (found != nullptr) {
      StopSpinning(scheduler, machine);
      return found;
    }
    if (TryReleaseProcessor(scheduler, machine)) break;
  }
  return nullptr;
}

}  // namespace weft::internal
