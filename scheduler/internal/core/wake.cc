// A woken goroutine runs next on its waker's processor. Also waking an idle processor helps a
// pipeline, whose waker continues to compute. It does not help a ping-pong pair, whose waker is
// about to wait: a second CPU would spin and find nothing. So the scheduler samples how long
// goroutines stay runnable, and wakes a processor for those that tend to wait longer than a
// migration would cost. If the prediction is wrong, sysmon wakes a processor at its next tick.
//
// An event gives a goroutine the maximum *boost*. A goroutine that another wakes gets the larger
// boost of the two, less one. So a request keeps class kWoken while it passes through channels and
// locks, but goroutines that only keep each other busy soon lose it.

#include "weft/scheduler/internal/core/wake.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/thread_park.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/run_queue/classify.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/state/steal_backoff.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// Goroutine::runnable_time counts units of 16 ns, so it wraps after more than a minute.
constexpr int kRunnableTimeShift = 4;

void StartSample(Goroutine& goroutine, std::uint8_t flag) {
  goroutine.runnable_time = static_cast<std::uint32_t>(MonotonicNow() >> kRunnableTimeShift);
  goroutine.SetFlags(flag);
}

// It uses the time of the last check, so that a wake-up which is not sampled reads no clock.
void SampleLatencyIfDue(Processor& processor, Goroutine& goroutine) {
  if (processor.wake_sampler.TakeLatencySample(processor.last_check.time)) {
    StartSample(goroutine, Goroutine::kLatencySampled);
  }
}

// `waker` is null if a simulation's own loop wakes the goroutine.
void PassBoost(const Goroutine* waker, Goroutine& goroutine) {
  SetBoost(goroutine, std::max({waker == nullptr ? 0 : waker->boost(), goroutine.boost(), 1}) - 1);
}

void Classify(Goroutine& goroutine, WakeCause cause) {
  if (cause == WakeCause::kSpawn) return;
  if (cause == WakeCause::kHandoff) return PassBoost(CurrentGoroutine(), goroutine);
  SetBoost(goroutine, Goroutine::kMaxBoost);
  if (!Policy::kUsesLevels && Policy::kWakeupsPreempt && cause == WakeCause::kDelayedEvent) {
    goroutine.SetLevel(ReplaceClass(kDefaultLevel, RunClass::kWoken));
  }
}

// Assigns an id to a new goroutine, and traces the wake-up.
void RecordWake(Processor* processor, Goroutine& goroutine) {
  const bool is_new = goroutine.status() == Status::kIdle;
  if (is_new && processor != nullptr) processor->ids.Assign(goroutine);
  if (is_new && processor == nullptr) GetScheduler().processors.id_source().Assign(goroutine);
  Trace({.type = is_new ? Event::kStart : Event::kWake, .goroutine = &goroutine});
}

void RequestCheckIfMoreUrgent(Processor& processor, LevelMask levels) {
  if ((levels & GetMoreUrgentLevels(processor.queue.level())) != 0)
    processor.switches.RequestCheck();
}

}  // namespace

[[gnu::noinline]] void WakeGoroutineSlow(const Machine& machine, Goroutine& goroutine) {
  Processor& processor = *machine.processor;
  PassBoost(machine.current(), goroutine);
  Trace({.type = Event::kWake, .goroutine = &goroutine});
  if (!processor.wake_sampler.TakeSample() && goroutine.wake_idle_score == 0) {
    return EnqueueNext(processor, goroutine);
  }
  SampleLatencyIfDue(processor, goroutine);

  const Scheduler& scheduler = GetScheduler();
  if (scheduler.counters.idle_processors() == 0) {
    // With one processor, no sample would ever lower the score. A simulation keeps the score, so
    // that every wake-up reaches the switch point below.
    if (scheduler.processors.procs() == 1 && GetCurrentSimulator() == nullptr) {
      goroutine.wake_idle_score = 0;
    }
    EnqueueNext(processor, goroutine);
    OfferSimulatedSwitch();
    return;
  }
  const bool wakes_idle_processor = goroutine.wake_idle_score != 0;
  // The first call precedes the sample, so that its cost does not count as the goroutine's wait.
  if (wakes_idle_processor) WakeProcessor();
  StartSample(goroutine, Goroutine::kWakeSampled);
  EnqueueNext(processor, goroutine);
  if (wakes_idle_processor) WakeProcessor();
}

[[gnu::noinline]] void PushNextUnbiased(Processor& processor, Goroutine& goroutine) {
  processor.queue.PushNext(goroutine);
}

LevelMask EnqueueWoken(Processor* processor, WakeList& sleepers, WakeCause cause) {
  GlobalQueue& global_queue = GetScheduler().global_queue;
  const LevelMask global_levels = global_queue.GetLevels();
  LevelMask levels = 0;
  WakeList injected;
  while (Sleeper* sleeper = sleepers.PopFront()) {
    if (sleeper->is_thread) {
      WakePlainThread(*sleeper);
      continue;
    }
    auto& goroutine = static_cast<Goroutine&>(*sleeper);
    RecordWake(processor, goroutine);
    Classify(goroutine, cause);
    levels |= ToMask(goroutine.level());
    if (processor == nullptr) {
      injected.PushBack(goroutine);
      continue;
    }
    goroutine.SetStatus(Status::kRunnable);
    SampleLatencyIfDue(*processor, goroutine);
    // It must not overtake the goroutines that are already in the global queue.
    if ((global_levels & ToMask(goroutine.level())) != 0) {
      global_queue.Push(goroutine.level(), goroutine);
    } else {
      processor->queue.PushBack(goroutine);
    }
  }
  if (processor != nullptr) RequestCheckIfMoreUrgent(*processor, levels);
  if (injected.empty()) return levels;
  CheckNotOutsideSimulation("woke a goroutine");
  return global_queue.InjectBatch(injected) ? levels : 0;
}

void EnqueueNext(Processor& processor, Goroutine& goroutine) {
  const Level level = goroutine.level();
  if (level == processor.queue.level()) return processor.queue.PushNext(goroutine);
  processor.queue.PushBack(goroutine);
  RequestCheckIfMoreUrgent(processor, ToMask(level));
}

void FlushDeferredIo(Processor& processor, bool is_holder) {
  if (!processor.has_deferred_io.load(std::memory_order_relaxed) ||
      !processor.has_deferred_io.exchange(false, std::memory_order_acquire)) {
    return;
  }
  WakeList woken;
  GetScheduler().poller.FlushDeferredIo(processor.id, woken);
  EnqueueWoken(is_holder ? &processor : nullptr, woken,
               is_holder ? WakeCause::kEvent : WakeCause::kDelayedEvent);
}

void FinishWakeSample(const Processor& processor, Goroutine& goroutine) {
  const Nanos now = MonotonicNow();
  const std::uint32_t units = (now >> kRunnableTimeShift) - goroutine.runnable_time;
  const Nanos latency = Nanos{units} << kRunnableTimeShift;
  if (goroutine.HasFlags(Goroutine::kLatencySampled)) metrics.scheduling_latency.Record(latency);
  const bool updates_score = goroutine.HasFlags(Goroutine::kWakeSampled);
  goroutine.ClearFlags(Goroutine::kWakeSampled | Goroutine::kLatencySampled);
  if (!updates_score) return;

  const StealBackoff& backoff = processor.steal_backoff;
  if (latency > backoff.GetStealDelay(now) && !backoff.PrefersLocality(now)) {
    CountHeuristic(Heuristic::kEagerWakeup);
    goroutine.wake_idle_score = kMaxWakeIdleScore;
  } else if (goroutine.wake_idle_score != 0) {
    --goroutine.wake_idle_score;
  }
}

}  // namespace weft::internal
