#include "weft/scheduler/internal/lifecycle/exit.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/note.h"
#include "weft/base/sanitizer.h"
#include "weft/base/start_thread.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/lifecycle/shutdown.h"
#include "weft/scheduler/internal/lifecycle/stdio_streams.h"
#include "weft/scheduler/internal/safepoint/allocating_stop.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/syscall/probe.h"

namespace weft::internal {
namespace {

// How long to try for a stop at which no goroutine holds a lock, and then for each weaker kind.
constexpr Nanos kCleanStopTimeout = 100 * kMillisecond;
constexpr Nanos kForcedStopTimeout = 200 * kMillisecond;

constexpr Nanos kWatchdogInterval = 100 * kMillisecond;

// An exit handler is skipped after it has slept for kSleepingHandlerTicks intervals. If no thread
// remains that could end its wait, kDeadlockedHandlerTicks are enough.
constexpr int kDeadlockedHandlerTicks = 5;
constexpr int kSleepingHandlerTicks = 100;

bool RunsGoroutineWithLock(const Machine& machine) {
  return machine.current() != nullptr && !machine.in_blocking_call() &&
         machine.thread().lock_count != 0;
}

// Stops the goroutines for its lifetime. One that cannot be interrupted keeps running, as a thread
// would.
class ExitStop {
 public:
  ExitStop() {
    const Nanos deadline = MonotonicNow() + kCleanStopTimeout;
    if (PollUntil(deadline, [&] { return TryStopCleanly(deadline - MonotonicNow()); })) return;
    if (allocating_stop_.Stop(kForcedStopTimeout) == AllocatingWorldStop::Result::kStopped) return;
    forced_stop_.emplace(StopMode::kAnywhere).StopAll(kForcedStopTimeout);
  }

 private:
  bool TryStopCleanly(Nanos timeout) {
    bool is_clean = allocating_stop_.Stop(timeout) == AllocatingWorldStop::Result::kStopped;
    GetScheduler().idle.ForEachMachine(
        [&](const Machine& machine) { is_clean = is_clean && !RunsGoroutineWithLock(machine); });
    if (!is_clean) allocating_stop_.Restart();
    return is_clean;
  }

  AllocatingWorldStop allocating_stop_;
  std::optional<StopTheWorldLock> forced_stop_;
};

// Watches the thread that runs exit handlers. If that is blocked, a new thread runs the remaining
// handlers; glibc removes each handler from its list before it calls it.
class ExitWatchdog {
 public:
  explicit ExitWatchdog(int status) : status_(status) {
    GetScheduler().passive_thread_count.fetch_add(1);
    pthread_t thread;
    StartHelperThread<[](ExitWatchdog& self) { self.Run(); }>(thread, *this);
  }

  // Called by the thread that is about to run the handlers.
  void WatchCurrentThread() {
    CurrentThread().exiting.store(true, std::memory_order_relaxed);
    thread_holds_stop_lock = true;
    probe_.emplace();
    probe_ready_.Wake();
  }

 private:
  [[noreturn]] void Run() {
    for (;;) {
      probe_ready_.Sleep();
      WaitUntilBlocked();
      Warn(
          "an exit handler or static destructor is blocked, probably by a goroutine that "
          "weft::Main has stopped; running the remaining ones");
      GetScheduler().passive_thread_count.fetch_add(1);
      pthread_t thread;
      if (StartHelperThread<[](ExitWatchdog& self) { self.FinishExit(); }>(thread, *this) != 0) {
        _exit(status_);
      }
    }
  }

  void WaitUntilBlocked() const {
    Note never_signaled;
    for (int deadlocked_ticks = 0, sleeping_ticks = 0;
         deadlocked_ticks < kDeadlockedHandlerTicks && sleeping_ticks < kSleepingHandlerTicks;) {
      const Nanos cpu_time = probe_->CpuTime();
      never_signaled.Sleep(MonotonicNow() + kWatchdogInterval);
      const Nanos used_time = probe_->CpuTime() - cpu_time;
      const bool is_deadlocked =
          used_time == 0 && probe_->WaitsForever() && !GetScheduler().HasUserThreads();
      deadlocked_ticks = is_deadlocked ? deadlocked_ticks + 1 : 0;
      // A handler that waits for a slow disk or pipe makes progress without a goroutine.
      const bool is_sleeping = used_time < kWatchdogInterval / 10 && !probe_->IsWriting();
      sleeping_ticks = is_sleeping ? sleeping_ticks + 1 : 0;
    }
  }

  [[noreturn]] void FinishExit() {
    WatchCurrentThread();
    abi::__cxa_finalize(nullptr);
    // Only one thread may flush, in case that is what blocks.
    if (!is_flushing_.exchange(true)) FlushWrittenStreams();
    _exit(status_);
  }

  const int status_;
  std::optional<ThreadProbe> probe_;
  Note probe_ready_;
  std::atomic<bool> is_flushing_{false};
};

}  // namespace

void FlushOutput() {
  observer.on_exit();
  std::cout.flush();
  std::clog.flush();
  FlushWrittenStreams();
}

void StopGoroutinesAndExit(int status) {
  // std::exit does not unwind, so these objects last until the process ends.
  ExitWatchdog watchdog(status);
  const ExitStop stop;
  TsanAcquire(&tsan_all_goroutines);
  GetScheduler().phase.store(Phase::kExiting, std::memory_order_release);
  AbandonGoroutines();
  watchdog.WatchCurrentThread();
  DisableHeldStreamLocks();
  std::exit(status);
}

}  // namespace weft::internal
