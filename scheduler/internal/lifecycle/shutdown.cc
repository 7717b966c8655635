#include "weft/scheduler/internal/lifecycle/shutdown.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/sanitizer.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/internal/core/thread_park.h"
#include "weft/scheduler/internal/lifecycle/threads.h"
#include "weft/scheduler/internal/safepoint/resize.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {
namespace {

constexpr Nanos kShutdownTimeout = 10 * kSecond;

// A longer interval between two checks means that the process was suspended.
constexpr Nanos kMaxShutdownCheckInterval = kSecond;

// Closes the IdleSet if every processor is idle and no goroutine is on a thread. Otherwise returns
// false, and sets `straggler` to a goroutine that is on a thread, or to null.
bool TryCloseIdleSet(Scheduler& scheduler, const Goroutine*& straggler) {
  IdleSet::Locked locked(scheduler.idle);
  straggler = nullptr;
  scheduler.idle.ForEachMachine([&](const Machine& machine) {
    if (const Goroutine* goroutine = machine.current()) straggler = goroutine;
  });
  const bool is_quiescent =
      straggler == nullptr && scheduler.shutdown_delay_count.load() == 0 &&
      scheduler.counters.idle_processors() == scheduler.processors.active_count();
  if (is_quiescent) locked.Close();
  return is_quiescent;
}

void WaitForQuiescence(Scheduler& scheduler) {
  Nanos elapsed_time = 0;
  Nanos check_time = MonotonicNow();
  const Goroutine* straggler = nullptr;
  for (Backoff backoff; !TryCloseIdleSet(scheduler, straggler); backoff.Pause()) {
    const Nanos previous_check_time = std::exchange(check_time, MonotonicNow());
    elapsed_time += std::min(check_time - previous_check_time, kMaxShutdownCheckInterval);
    if (elapsed_time < kShutdownTimeout) continue;
    if (straggler == nullptr) {
      if (scheduler.shutdown_delay_count.load() == 0) continue;
      Fatal(
          "the runtime cannot end: the move constructor of a channel's value has not returned "
          "after ten seconds");
    }
    Fatal(
        "the runtime cannot end: goroutine %lu is still computing or in a blocking call after ten "
        "seconds; stop it first, or use weft::Main, which exits the process",
        straggler->id);
  }
}

void FreeDeferredStacks(Scheduler& scheduler) {
  const SpinLockHolder holder(scheduler.deferred_stacks_lock);
  scheduler.stack_allocator->Free(scheduler.deferred_stacks);
  scheduler.deferred_stacks.truncate(0);
}

}  // namespace

void BeginShutdown() {
  Scheduler& scheduler = GetScheduler();
  scheduler.phase.store(Phase::kShuttingDown, std::memory_order_release);
  for (Processor* processor : scheduler.processors.active()) processor->switches.RequestCheck();
}

void ShutDownRuntime(std::unique_ptr<RuntimeThreads> threads) {
  Scheduler& scheduler = GetScheduler();
  BeginShutdown();
  WaitForQuiescence(scheduler);
  threads->StopHelpers();
  {
    // A plain thread that holds the lock may still be reading machines and processors.
    const StopTheWorldLock lock(StopMode::kAnywhere);
    scheduler.phase.store(Phase::kStopped, std::memory_order_release);
  }
  scheduler.idle.RequestMachinesExit();
  FullFence();  // Pairs with BlockingPoller::TryAcquire.
  scheduler.poller.Interrupt();
  threads.reset();
  ReleaseRuntime(/*keep_stacks_warm=*/false);
}

void AbandonGoroutines() {
  const Scheduler& scheduler = GetScheduler();
  if (scheduler.processors.CountGoroutines() == 0) return;
  scheduler.goroutines.ForEach([](Goroutine& goroutine) {
    if (goroutine.IsAlive()) goroutine.outcome.store(kAbandoned, std::memory_order_relaxed);
  });
  NotifyGoroutinesAbandoned();
}

void ReleaseRuntime(bool keep_stacks_warm) {
  Scheduler& scheduler = GetScheduler();
  const ScopedTsanIgnoreAccesses tsan_ignore;  // No edge orders abandoned goroutines before this.
  WEFT_DCHECK(scheduler.preempted_thread_count.load() == 0);
  IdleSet::Locked(scheduler.idle).ClearMachines();
  while (!scheduler.processors.active().empty()) WEFT_CHECK(TryRemoveIdleProcessor());
  scheduler.global_queue.Close();
  AbandonGoroutines();
  scheduler.poller.ForgetIoWaiters();
  scheduler.donors.Clear();
  scheduler.backlogs.Publish({}, /*preemptible_level=*/0);
  FreeDeferredStacks(scheduler);

  // No scavenger remains to do this. A stack is released once it has been unused between two calls.
  while (scheduler.stack_allocator->Trim() && !keep_stacks_warm) {
  }
  scheduler.stack_packer.Trim();
  scheduler.has_owner.store(false);
}

}  // namespace weft::internal
