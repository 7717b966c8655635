#include "weft/scheduler/extension/inspect.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/lifecycle/startup.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/stacks/live_stack.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/processor_set.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/suspend_parked.h"

namespace weft::internal {

void InitializeScheduler() { GetOrCreateScheduler(); }

void ForEachGoroutineRecord(absl::FunctionRef<void(Goroutine&)> visit) {
  if (const Scheduler* scheduler = FindScheduler()) scheduler->goroutines.ForEach(visit);
}

void PrepareCoreDump() {
  const Scheduler* const scheduler = GetLiveScheduler();
  if (scheduler == nullptr || CurrentThread().HasRequestFlags(kForked)) return;
  const RawRuntimeScope scope;
  ForEachParkedBatch(scheduler->goroutines, &ExcludeUnusedPagesFromCoreDump);
}

SchedulerSnapshot TakeSchedulerSnapshot() {
  const Scheduler& scheduler = GetScheduler();
  const auto is_in_blocking_call = [](const Processor* processor) {
    const Machine* machine = processor->machine.load(std::memory_order_acquire);
    return machine != nullptr && !machine->stopped() && machine->in_blocking_call();
  };
  return {.procs = scheduler.processors.procs(),
          .extra_procs =
              std::max(scheduler.processors.active_count() - scheduler.processors.procs(), 0),
          .idle_procs = scheduler.counters.idle_processors(),
          .syscall_procs = static_cast<int>(
              std::ranges::count_if(scheduler.processors.active(), is_in_blocking_call)),
          .threads = scheduler.idle.machine_count(),
          .idle_threads = scheduler.idle.idle_machine_count(),
          .spinning_threads = scheduler.counters.spinning_machines(),
          .goroutines = std::max<std::int64_t>(scheduler.processors.CountGoroutines(), 0),
          .global_queue_length = scheduler.global_queue.size()};
}

void ForEachLocalQueueLength(absl::FunctionRef<void(std::uint32_t)> visit) {
  for (const Processor* processor : GetScheduler().processors.active()) {
    visit(processor->queue.size());
  }
}

std::optional<std::uint64_t> GetQuiescenceToken() {
  Scheduler& scheduler = GetScheduler();
  const ProcessorSet& processors = scheduler.processors;
  if (processors.HasPendingTimer() || scheduler.poller.HasIoWaiters()) return std::nullopt;

  const IdleSet::Locked locked(scheduler.idle);
  bool is_busy = scheduler.phase.load(std::memory_order_relaxed) != Phase::kRunning ||
                 scheduler.counters.idle_processors() != processors.active_count() ||
                 processors.HasQueuedGoroutine();
  scheduler.idle.ForEachMachine(
      [&](const Machine& machine) { is_busy |= machine.current() != nullptr; });
  if (is_busy) return std::nullopt;

  // A machine that is starting makes HasUserThreads true, so its arrival must change the token.
  std::uint64_t token = scheduler.idle.machine_count();
  for (const Processor* processor : processors.active()) token += processor->switches.count();
  return token;
}

bool HasUserThreads() { return GetScheduler().HasUserThreads(); }

SchedulerComponents GetSchedulerComponents() {
  const Scheduler& scheduler = GetOrCreateScheduler();
  return {.stack_allocator = *scheduler.stack_allocator,
          .stack_packer = scheduler.stack_packer,
          .preempter_name = scheduler.preempter->name(),
          .handoff_policy_name = scheduler.handoff_policy->name(),
          .queue_policy_name = Policy::kName};
}

}  // namespace weft::internal
