#include "weft/scheduler/extension/current.h"

#include <atomic>
#include <optional>

#include "weft/base/clock.h"
#include "weft/base/random.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

bool HoldsStopTheWorldLock() { return thread_holds_stop_lock; }

bool IsRuntimeAlive() { return GetLiveScheduler() != nullptr; }

bool IsRuntimeShuttingDown() {
  const Scheduler* scheduler = FindScheduler();
  return scheduler != nullptr && scheduler->is_shutting_down();
}

void DelayShutdown() { GetScheduler().shutdown_delay_count.fetch_add(1); }
void AllowShutdown() { GetScheduler().shutdown_delay_count.fetch_sub(1); }

bool IsProcessExiting() {
  const Scheduler* scheduler = FindScheduler();
  return scheduler != nullptr &&
         scheduler->phase.load(std::memory_order_relaxed) == Phase::kExiting;
}

bool HasLocalRunnable(const ThreadState& thread) {
  return !GetMachine(thread)->processor->queue.empty();
}

void RequestDeferredIoFlush(const ThreadState& thread) {
  // Release pairs with FlushDeferredIo.
  GetMachine(thread)->processor->has_deferred_io.store(true, std::memory_order_release);
}

bool IsProcessorContended(const ThreadState& thread) {
  const Scheduler& scheduler = GetScheduler();
  return scheduler.counters.idle_processors() == 0 &&
         (HasLocalRunnable(thread) || !scheduler.global_queue.empty());
}

bool ShouldSpin(const ThreadState& thread) {
  if (IsPlainThread(thread)) return true;
  if (thread.HasRequestFlags(kSimulated)) return false;
  const Scheduler& scheduler = GetScheduler();
  const int unused_count =
      scheduler.counters.idle_processors() + scheduler.counters.spinning_machines();
  return scheduler.processors.procs() > unused_count + 1 && !HasLocalRunnable(thread);
}

[[gnu::tls_model("initial-exec")]] constinit thread_local std::optional<Random> thread_random;

Random& GetRandom(const ThreadState& thread) {
  if (const Machine* machine = GetMachine(thread)) [[likely]] {
    return machine->processor->random;
  }
  return thread_random ? *thread_random : thread_random.emplace(MonotonicNow());
}

}  // namespace weft::internal
