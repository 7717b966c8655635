#include "weft/scheduler/internal/lifecycle/startup.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "weft/base/arena.h"
#include "weft/base/atomic.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/single_writer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/lifecycle/crash.h"
#include "weft/scheduler/internal/lifecycle/debugger_layout.h"
#include "weft/scheduler/internal/lifecycle/default_procs.h"
#include "weft/scheduler/internal/lifecycle/leak_check.h"
#include "weft/scheduler/internal/lifecycle/settings.h"
#include "weft/scheduler/internal/lifecycle/threads.h"
#include "weft/scheduler/internal/monitor/scavenger.h"
#include "weft/scheduler/internal/safepoint/resize.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/stacks/reclaim.h"
#include "weft/scheduler/internal/stacks/trim.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/foreign_frames.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/options.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"
#include "weft/syscall/thread_owned_state.h"

namespace weft::internal {
namespace {

// fork takes each of malloc's locks in turn, so a thread that waits for one may hold others.
void BeforeFork() { AddSingleWriter(CurrentThread().no_preempt_depth); }
void AfterFork() { AddSingleWriter(CurrentThread().no_preempt_depth, -1); }
void AfterForkInChild() {
  AfterFork();
  if (GetScheduler().has_owner.load()) CurrentThread().SetRequestFlags(kForked);
}

// A library that asks for its thread's stack, such as a JVM or Python, records the bounds in the
// thread. So the goroutine stays on that thread until it ends.
std::span<std::byte> ExposeStackBounds() {
  ThreadState& thread = CurrentThread();
  Goroutine* const self = CurrentGoroutine();
  if (self == nullptr || thread.in_runtime.load(std::memory_order_relaxed)) return {};
  if (!std::exchange(GetOrCreateColdData(*self).stack_bounds_exposed, true)) ++thread.pin_count;
  const Stack& stack = GetInnermostStack(*self);
  return {stack.bottom(), RoundUp(stack.size, GetPageSize())};
}

}  // namespace

Scheduler& GetOrCreateScheduler() {
  static Scheduler* const scheduler = [] {
    EnableAsymmetricFence();
    auto* const created = new Scheduler(&InterruptParticipant);
    global_scheduler.store(created, std::memory_order_release);
    pthread_atfork(&BeforeFork, &AfterFork, &AfterForkInChild);
    std::atexit(&PrepareLeakCheck);
    AddPeriodicTask(&ReclaimParkedStacks);
    AddPeriodicTask(&TrimFreeMemory);
    ScanLoadedObjects();
    stack_bounds_provider.store(&ExposeStackBounds);
    PublishDebuggerLayout(*created);
    return created;
  }();
  return *scheduler;
}

Scheduler& AcquireRuntime(const Options& options, bool caller_waits) {
  PollRequests(CallKind::kKeepsThread);  // Reports a fatal error in a forked child.
  const Options resolved = ResolveOptions(options);
  Scheduler& scheduler = GetOrCreateScheduler();
  if (scheduler.has_owner.exchange(true)) {
    Fatal("a weft runtime is already alive; there can be only one Main, Run or Runtime at a time");
  }
  observer.on_start(caller_waits);
  InstallCrashReports();
  // The detector aborts when a goroutine unlocks an absl::Mutex on another thread than it locked
  // on.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  scheduler.options = resolved;
  IdleSet::Locked(scheduler.idle).SetMaxThreads(resolved.max_threads);
  scheduler.initial_floating_point = FloatingPointState::Read();
  scheduler.processors.ResetGoroutineIds();
  scheduler.uses_default_procs.store(resolved.procs == 0);
  ResizeProcessors(resolved.procs == 0 ? StartFollowingCpuLimits() : resolved.procs);
  return scheduler;
}

std::unique_ptr<RuntimeThreads> StartRuntime(const Options& options, bool caller_waits) {
  Scheduler& scheduler = AcquireRuntime(options, caller_waits);
  scheduler.global_queue.Open();
  IdleSet::Locked(scheduler.idle).Open();
  auto threads = std::make_unique<RuntimeThreads>(scheduler, caller_waits);
  scheduler.phase.store(Phase::kRunning, std::memory_order_release);
  return threads;
}

GoOptions GetMainGoOptions(const Options& options) {
  return {.name = "main", .stack_limit = std::max(options.stack_limit, kThreadStackLimit)};
}

}  // namespace weft::internal
