#include "weft/scheduler/internal/core/spawn.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/base/thread_state.h"
#include "weft/base/time.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/run_queue/classify.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/inherited_values.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

[[noreturn]] void ReportNoRuntime() {
  Fatal(
      "a goroutine was started with no runtime alive; do that inside weft::Main or weft::Run, or "
      "while a weft::Runtime exists");
}

WEFT_ALWAYS_INLINE void InitializeChild(const Machine* machine, Goroutine& child,
                                        Goroutine::Entry entry, const void* start_site) {
  const Goroutine* const parent = machine == nullptr ? nullptr : machine->current();
  const InheritedValues* const inherited =
      machine == nullptr ? FindThreadInheritedValues() : parent->inherited;
  if (inherited != nullptr) [[unlikely]] {
    inherited->AddReference();
    child.inherited = inherited;
  }
  InitializeGoroutine(child, entry, parent, GetChildLevel(parent), start_site);
}

[[gnu::noinline]] void StartOnPlainThread(Goroutine& goroutine) {
  WakeList goroutines;
  goroutines.PushBack(goroutine);
  if (EnqueueWoken(nullptr, goroutines, WakeCause::kSpawn) == 0) ReportNoRuntime();
  WakeProcessor();
}

// A goroutine that has used a whole block of ids without a switch spawns goroutines faster than
// they run. Ending its slice lets them run while they are in the cache, and reuses their records.
[[gnu::noinline]] void ThrottleSpawnBurst(ThreadState& thread, Processor& processor) {
  const Scheduler& scheduler = GetScheduler();
  const std::uint64_t switch_count = processor.switches.count();
  if (std::exchange(processor.last_check.spawn_burst_switch, switch_count) == switch_count &&
      scheduler.global_queue.size() + processor.queue.size() >= kMaxSpawnBacklog &&
      scheduler.options.time_slice != Duration::max() &&
      scheduler.preempted_thread_count.load(std::memory_order_relaxed) <
          scheduler.processors.procs()) {
    CountHeuristic(Heuristic::kSpawnThrottle);
    processor.preempt_request.Send(thread, switch_count, PreemptReason::kSliceExpired);
  }
}

// A goroutine that events drive, or that a plain thread started, is the root of its work and no
// step of a recursion. Its children are separate requests, which must not overtake each other.
bool SpawnsInOrder(const Goroutine& parent) { return parent.parent_id == 0 || parent.boost() != 0; }

[[gnu::noinline]] void EnqueueChildSlow(Processor& processor, Goroutine& parent, Goroutine& child,
                                        const void* join_key) {
  // A root that recurses itself joins each child through a different object.
  const bool starts_in_order =
      SpawnsInOrder(parent) &&
      (join_key == &parent || processor.queue.IsNewestChildSiblingOrAbsent(join_key));
  // A child takes half of its parent's boost, so a burst of children cannot delay woken goroutines.
  if (const int share = parent.boost() / 2; share != 0) {
    SetBoost(child, share);
    SetBoost(parent, parent.boost() - share);
  }
  LocalQueue& queue = processor.queue;
  std::uint32_t older_count = 0;
  if (!Policy::kRunsNewestChildFirst ||
      GetPriorityIndex(child.level()) != GetPriorityIndex(queue.level())) {
    EnqueueNext(processor, child);
  } else {
    older_count = queue.PushChild(processor.bias, {child, join_key, starts_in_order});
    if (starts_in_order && older_count >= Policy::kLocalCapacity) queue.FlushOrderedChildren();
  }
  AnnounceChild(older_count == 0);
}

WEFT_ALWAYS_INLINE void StartChild(const Machine* machine, Goroutine& child, const void* join_key) {
  if (machine == nullptr) [[unlikely]] {
    return StartOnPlainThread(child);
  }
  Processor& processor = *machine->processor;
  if (processor.ids.empty()) [[unlikely]] {
    ThrottleSpawnBurst(machine->thread(), processor);
  }
  processor.ids.Assign(child);
  Trace({.type = Event::kStart, .goroutine = &child});
  child.SetStatus(Status::kRunnable);
  Goroutine& parent = *machine->current();
  // The child accesses its join key while the parent waits.
  if (parent.private_stack && parent.stack.Contains(join_key)) [[unlikely]] {
    parent.private_stack = false;
  }
  if (join_key == nullptr) join_key = &parent;
  if (!Policy::kRunsNewestChildFirst || SpawnsInOrder(parent) ||
      !processor.queue.IsOnFastPath(child)) [[unlikely]] {
    return EnqueueChildSlow(processor, parent, child, join_key);
  }
  PushAndAnnounceChild(processor, {child, join_key, /*starts_in_order=*/false});
}

[[gnu::noinline]] void InitializeAndStartSlow(const Machine* machine, Goroutine& record,
                                              Goroutine::Entry entry, const void* join_key,
                                              const void* start_site) {
  InitializeChild(machine, record, entry, start_site);
  StartChild(machine, record, join_key);
}

// Returns whether the children of `parent` need nothing but an id and an entry in the SpawnStack.
WEFT_ALWAYS_INLINE bool HasSimpleChildren(const Processor& processor, const Goroutine& parent) {
  // On the fast path `parent` has no boost, so only a root spawns in order.
  return Policy::kRunsNewestChildFirst && processor.queue.IsOnFastPath(parent) &&
         parent.parent_id != 0 && parent.inherited == nullptr && !parent.private_stack &&
         !processor.ids.empty() && !IsTracing();
}

// The pointer changes inside the runtime, so that a thread which stops the world sees complete cold
// data or none.
GoroutineColdData* ExchangeColdData(Goroutine& goroutine, GoroutineColdData* cold_data) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  return std::exchange(goroutine.cold_data, cold_data);
}

}  // namespace

Scheduler& GetLiveSchedulerForSpawn() {
  Scheduler* const scheduler = GetLiveScheduler();
  if (scheduler == nullptr) ReportNoRuntime();
  return *scheduler;
}

Goroutine& TakeRecordOnPlainThread() {
  Scheduler& scheduler = GetLiveSchedulerForSpawn();
  CheckNotOutsideSimulation("started a goroutine");
  Goroutine* goroutine = nullptr;
  scheduler.goroutines.Take({&goroutine, 1});
  return *goroutine;
}

Goroutine& AllocateGoroutine(ThreadState& thread, Goroutine::Entry entry) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  const Machine* const machine = GetMachine(thread);
  Goroutine& goroutine = TakeRecord(machine);
  InitializeChild(machine, goroutine, entry, __builtin_return_address(0));
  return goroutine;
}

void StartGoroutine(ThreadState& thread, Goroutine& goroutine, const void* join_key) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  StartChild(GetMachine(thread), goroutine, join_key);
}

// Every slow path is a tail call, so this function saves no registers.
[[gnu::noinline]] void InitializeAndStart(const Machine* machine, Goroutine& record,
                                          Goroutine::Entry entry, const void* join_key) {
  const void* const start_site = __builtin_return_address(0);
  if (machine == nullptr) [[unlikely]] {
    return InitializeAndStartSlow(machine, record, entry, join_key, start_site);
  }
  Processor& processor = *machine->processor;
  const Goroutine& parent = *machine->current();
  if (!HasSimpleChildren(processor, parent)) [[unlikely]] {
    return InitializeAndStartSlow(machine, record, entry, join_key, start_site);
  }
  processor.ids.AssignFromBlock(record);
  InitializeGoroutine(record, entry, &parent, parent.level_and_boost(), start_site);
  record.SetStatus(Status::kRunnable);
  PushAndAnnounceChild(
      processor, {record, join_key == nullptr ? &parent : join_key, /*starts_in_order=*/false});
}

[[gnu::noinline]] void PushAndAnnounceChildSlow(Processor& processor, SpawnEntry child) {
  const bool was_empty = processor.queue.PushChild(processor.bias, child) == 0;
  // Whether the lock is biased must not affect a simulation's switch points.
  if (was_empty || GetScheduler().counters.MayNeedSpinner()) AnnounceChild(was_empty);
}

void AnnounceChild(bool is_only_child) {
  const Scheduler& scheduler = GetScheduler();
  if (scheduler.processors.active_count() == 1) {
    OfferSimulatedSwitch();
  } else if (is_only_child || scheduler.counters.MayNeedSpinner()) {
    WakeProcessor();
  }
}

void DiscardGoroutine(Goroutine& goroutine) {
  DestroyLocals(goroutine);
  if (goroutine.cold_data != nullptr) DestroyColdData(goroutine);
  const RuntimeScope scope(CallKind::kKeepsThread);
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  goroutine.SetStatus(Status::kDead);
  if (const Machine* machine = GetMachine(scope.thread())) {
    machine->processor->goroutines.Put(goroutine);
  } else {
    GetScheduler().goroutines.Put(std::array{&goroutine});
  }
}

GoroutineColdData& GetOrCreateColdData(Goroutine& goroutine) {
  if (goroutine.cold_data == nullptr) ExchangeColdData(goroutine, new GoroutineColdData);
  return *goroutine.cold_data;
}

void DestroyColdData(Goroutine& goroutine) { delete ExchangeColdData(goroutine, nullptr); }

void SetInheritedValues(Goroutine& goroutine, const InheritedValues* values) {
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    std::swap(goroutine.inherited, values);
  }
  if (values != nullptr) values->RemoveReference();
}

void DestroyLocalsSlow(Goroutine& goroutine) {
  // A destructor of either kind of value may create the other kind.
  for (;;) {
    if (goroutine.cold_data != nullptr) goroutine.cold_data->locals.Clear();
    if (goroutine.inherited == nullptr) return;
    SetInheritedValues(goroutine, nullptr);
  }
}

}  // namespace weft::internal
