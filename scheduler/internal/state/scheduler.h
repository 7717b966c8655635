#ifndef WEFT_SCHEDULER_INTERNAL_STATE_SCHEDULER_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_SCHEDULER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/lock_rank.h"
#include "weft/base/page_vector.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/preempt/preempter.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/state/arming_allocator.h"
#include "weft/scheduler/internal/state/backlogs.h"
#include "weft/scheduler/internal/state/blocking_poller.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/priority_donors.h"
#include "weft/scheduler/internal/state/processor_set.h"
#include "weft/scheduler/internal/state/spinning_counters.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/options.h"
#include "weft/stack/allocator.h"
#include "weft/stack/context.h"
#include "weft/stack/packer.h"
#include "weft/stack/stack.h"
#include "weft/syscall/handoff_policy.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

enum class Phase : std::uint8_t {
  kStopped,
  kRunning,
  kShuttingDown,  // Goroutines that may hold a lock run to their next wait. No others run.
  kExiting,       // weft::Main has stopped every goroutine, and exit handlers are running.
};

// The scheduler's global state. It is created for the first runtime and never destroyed, so that a
// plain thread can race with a runtime's shutdown without touching freed memory.
struct Scheduler {
  explicit Scheduler(Coordinator::Interrupt interrupt) : world(interrupt) {}

  bool is_shutting_down() const {
    return phase.load(std::memory_order_relaxed) >= Phase::kShuttingDown;
  }

  // Returns the limit that `goroutine` asked for, or else the default.
  std::size_t GetStackLimit(const Goroutine& goroutine) const {
    const GoroutineColdData* cold_data = goroutine.cold_data;
    if (cold_data != nullptr && cold_data->stack_limit != 0) return cold_data->stack_limit;
    return goroutine.has_private_limit ? kDefaultPrivateStackLimit : options.stack_limit;
  }

  // Returns whether the process has, or may have, a thread that could wake a goroutine at any time:
  // one that is neither a machine nor counted in `passive_thread_count`.
  bool HasUserThreads() const {
    return CountThreads() != passive_thread_count.load() + idle.machine_count();
  }

  const std::unique_ptr<StackAllocator> stack_allocator =
      MakeArmingAllocator(MakeStackAllocator(), &goroutines);
  const std::unique_ptr<Preempter> preempter = MakePreempter();
  const std::unique_ptr<HandoffPolicy> handoff_policy = MakeHandoffPolicy();
  const bool stacks_need_arming = stack_allocator->needs_arming();
  StackPacker stack_packer{*stack_allocator};

  Atomic<bool> has_owner{false};  // True from AcquireRuntime to ReleaseRuntime.
  Atomic<Phase> phase{Phase::kStopped};
  Options options;  // Constant while a runtime is alive. `processors` has the current count.
  // True until the program sets the count. SetProcs clears it while it holds the StopTheWorldLock.
  Atomic<bool> uses_default_procs{false};

  // The state with which every goroutine starts: that of the thread which started the runtime.
  FloatingPointState initial_floating_point;

  SpinningCounters counters;
  alignas(kCacheLineSize) GlobalQueue global_queue;
  alignas(kCacheLineSize) GoroutinePool goroutines;
  alignas(kCacheLineSize) ProcessorSet processors{global_queue, goroutines};
  alignas(kCacheLineSize) Backlogs backlogs;
  alignas(kCacheLineSize) PriorityDonors donors;

  Coordinator world;
  IdleSet idle{counters, world};
  BlockingPoller poller;

  // The goroutines in status kPreempted, each of which occupies a thread. Written under the
  // IdleSet's lock.
  alignas(kCacheLineSize) Atomic<int> preempted_thread_count{0};

  // The runtime's helper threads, and a thread that only waits for the runtime to end.
  Atomic<int> passive_thread_count{0};

  // Whether the world stop in progress may park a thread that holds one of libc's locks.
  Atomic<bool> stops_anywhere{false};
  // The number of DelayShutdown calls that no AllowShutdown has matched yet.
  Atomic<int> shutdown_delay_count{0};

  // Stacks that are freed after shutdown, because goroutines that are running to their next wait
  // may point into the main goroutine's stack.
  SpinLock deferred_stacks_lock{LockRank::kPool};
  PageVector<Stack> deferred_stacks ABSL_GUARDED_BY(deferred_stacks_lock);
};

// Null before the first runtime.
extern constinit Atomic<Scheduler*> global_scheduler;

// For a caller that knows that the scheduler exists.
WEFT_ALWAYS_INLINE Scheduler& GetScheduler() {
  return *global_scheduler.load(std::memory_order_relaxed);
}

// Returns null before the first runtime. The acquire load pairs with the scheduler's creation.
inline Scheduler* FindScheduler() { return global_scheduler.load(std::memory_order_acquire); }

// Returns null unless a runtime is running or shutting down.
inline Scheduler* GetLiveScheduler() {
  Scheduler* scheduler = FindScheduler();
  // The acquire load pairs with the start of the runtime.
  const bool is_live =
      scheduler != nullptr && scheduler->phase.load(std::memory_order_acquire) >= Phase::kRunning;
  return is_live ? scheduler : nullptr;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_SCHEDULER_H_
