#include "weft/scheduler/internal/core/select_level.h"

#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/backlogs.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// Returns the levels at which another processor has a backlog.
LevelMask GetRemoteLevels(const Backlogs& backlogs, const Processor& processor) {
  LevelMask levels = 0;
  ForEachLevel(backlogs.levels(), [&](Level level) {
    const Processor& other = backlogs.GetProcessor(level);
    if (&other != &processor) levels |= other.queue.GetLevels() & ToMask(level);
  });
  return levels;
}

// Takes part of another processor's backlog: half of what it has more than `processor`, if that is
// a large difference or `processor` has nothing at `level`.
void BalanceLevel(Processor& processor, Processor& victim, Level level, bool has_own_work) {
  std::uint32_t max_count = kMaxBatchSize;
  if (has_own_work) {
    const std::uint32_t own_length = processor.queue.length(level);
    const std::uint32_t victim_length = victim.queue.length(level);
    if (victim_length <= own_length + (own_length / 2) + 1) return;
    max_count = (victim_length - own_length) / 2;
  }
  if (Goroutine* first = Steal(processor, victim, level, max_count)) {
    CountHeuristic(Heuristic::kBalancingSteal);
    // The front slot may hold a preempted goroutine, which must resume first.
    has_own_work ? processor.queue.PushBack(*first)
                 : processor.queue.PushFront(processor.queue.level(), *first);
  }
}

}  // namespace

Selection SelectGoroutine(Scheduler& scheduler, Processor& processor, Nanos now) {
  LocalQueue& queue = processor.queue;
  for (LevelMask remote = GetRemoteLevels(scheduler.backlogs, processor);;) {
    const LevelMask global = scheduler.global_queue.GetLevels();
    const LevelMask own = queue.GetLevels() | global;
    LevelMask runnable = own | remote;
    if (runnable == 0) {
      processor.selector.Reset();
      return {};
    }
    // A machine of the reserve could not run the others.
    if (scheduler.idle.available_count() < 0 && (runnable & kWokenLevels) != 0) {
      runnable &= kWokenLevels;
    }

    const Level level = processor.selector.Select(queue.level(), runnable, now);
    if ((remote & ~global & ToMask(level)) != 0) {
      remote &= ~ToMask(level);
      BalanceLevel(processor, scheduler.backlogs.GetProcessor(level), level,
                   (own & ToMask(level)) != 0);
    }
    const std::uint32_t check_interval = queue.PrepareToRun(level, now);
    if (Goroutine* goroutine = queue.PopFront()) return {goroutine, check_interval};
  }
}

void EnqueueYielded(Scheduler& scheduler, Processor& processor, Goroutine& goroutine) {
  const Level level = goroutine.level();
  if (Policy::kYieldsToShared || scheduler.global_queue.size(level) != 0) {
    scheduler.global_queue.Push(level, goroutine);
  } else {
    processor.queue.PushBack(goroutine);
  }
  if (Policy::kYieldsToShared || level < processor.queue.level()) processor.switches.RequestCheck();
}

Goroutine* Steal(Processor& thief, Processor& victim, Level level, std::uint32_t max_count) {
  Goroutine* const first = thief.queue.StealFrom(victim.queue, level, max_count);
  if (first != nullptr) {
    IncrementCounter(metrics.steals);
    Trace(
        {.type = Event::kSteal, .goroutine = first, .processor_id = thief.id, .value = victim.id});
  }
  return first;
}

// A new child may have class kWoken from its parent. It must not take the reserve, where it could
// block and leave no thread for the parent's next wake-up.
bool MayOccupyThread(const IdleSet& idle, const Goroutine& goroutine) {
  const int reserve_in_use = -idle.available_count();
  return reserve_in_use <= 0 || IsUnstartedTimerCallback(goroutine) ||
         (goroutine.has_run() && GetClass(goroutine.level()) == RunClass::kWoken &&
          reserve_in_use <= GetReserveForWoken(idle));
}

}  // namespace weft::internal
