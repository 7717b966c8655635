#include "weft/gc/internal/destructor_queue.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "weft/base/backoff.h"
#include "weft/base/single_writer.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/try_spawn.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/world.h"

namespace weft::internal::heap {

// Prevents a destructor that allocates from running other destructors recursively.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool running_without_runtime = false;

namespace {

constexpr Nanos kMinPollInterval = 20 * kMicrosecond;
constexpr Nanos kMaxPollInterval = 2 * kMillisecond;

void DestroyObject(Slot slot) {
  AnnotateReuse();
  const SlotLayout layout = page_map.spans[slot.page].layout;
  std::byte* const object = page_map.GetAddress(slot);
  layout.GetDestructor(object)(object);
  PoisonMemory(object, layout.slot_bytes);
  AnnotateDestroyed();
  // Pairs with the fences in SweepSpan and AllocationCache::ReserveRun.
  std::atomic_thread_fence(std::memory_order_release);
  RacyStore(page_map.GetColor(slot), Color::kFree);
}

}  // namespace

void DestructorQueue::AddObjects(std::span<const Slot> slots) {
  const SpinLockHolder holder(lock_);
  Enqueue(slots);
}

void DestructorQueue::Enqueue(std::span<const Slot> slots) {
  for (const Slot slot : slots) queue_.push_back(slot);
  AddSingleWriter(queued_count_, slots.size());
}

void DestructorQueue::Dequeue(std::span<Slot> slots) {
  std::copy_n(queue_.end() - queued_count(), slots.size(), slots.begin());
  dequeued_count_ += slots.size();
  const std::size_t remaining_count = queued_count() - slots.size();
  queued_count_.store(remaining_count, std::memory_order_relaxed);
  // Compact only when three quarters have been dequeued, which amortizes the cost of the copy.
  if (4 * remaining_count >= queue_.size()) return;
  std::copy(queue_.end() - remaining_count, queue_.end(), queue_.begin());
  queue_.truncate(remaining_count);
}

void DestructorQueue::StartRunners() {
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    const SpinLockHolder holder(lock_);
    RequeueAbandonedBatches();
  }
  const std::size_t needed_count = RoundUp(queued_count(), kObjectsPerRunner) / kObjectsPerRunner;
  const int count = static_cast<int>(std::min<std::size_t>(needed_count, std::max(Procs(), 1)));
  if (count == 0 || TrySpawnGoroutines("gc destructors", count, [this] { RunDestructors(); })) {
    return;
  }
  if (std::exchange(running_without_runtime, true)) return;
  RunDestructors();
  running_without_runtime = false;
}

void DestructorQueue::RunDestructors() {
  const auto owner =
      std::make_unique<Runner>(Runner{.goroutine = CurrentGoroutine(), .thread = &CurrentThread()});
  Runner& runner = *owner;
  while (RefillBatch(runner)) {
    while (runner.started_count < runner.batch_size) {
      DestroyObject(runner.batch[runner.started_count++]);
    }
  }
}

bool DestructorQueue::RefillBatch(Runner& runner) {
  // A runner exits when its runtime shuts down. If it were abandoned here, stale words on its stack
  // would keep garbage alive.
  const RuntimeScope scope(CallKind::kKeepsThread);
  const SpinLockHolder holder(lock_);
  if (!RunnerList::Contains(runner)) runners_.PushFront(runner);
  AddSingleWriter(finished_count_, runner.batch_size);
  runner.started_count = 0;
  runner.has_waited = false;
  // A short queue is drained one object at a time, so that a destructor that waits delays no other.
  runner.batch_size =
      is_backlogged() ? runner.batch.size() : std::min<std::size_t>(queued_count(), 1);
  if (runner.goroutine != nullptr && IsRuntimeShuttingDown()) runner.batch_size = 0;
  runner.first_sequence = dequeued_count_;
  Dequeue(std::span(runner.batch).first(runner.batch_size));
  if (runner.batch_size != 0) return true;
  runners_.Remove(runner);
  return false;
}

void DestructorQueue::RequeueAbandonedBatches() {
  for (Runner* next = runners_.front(); next != nullptr;) {
    Runner& runner = *std::exchange(next, RunnerList::Next(*next));
    if (runner.goroutine == nullptr || !runner.goroutine->abandoned()) continue;
    Enqueue(std::span(runner.batch).first(runner.batch_size).subspan(runner.started_count));
    requeued_end_sequence_ = dequeued_count_ + queued_count();
    AddSingleWriter(finished_count_, runner.started_count);
    runners_.Remove(runner);
  }
}

bool DestructorQueue::MustWaitForRunner(std::uint64_t end_sequence) {
  const Goroutine* self = CurrentGoroutine();
  bool in_destructor = false;
  bool has_runner = false;
  bool has_nonwaiting_runner = false;
  for (Runner& runner : runners_) {
    if (runner.goroutine == self && (self != nullptr || runner.thread == &CurrentThread())) {
      in_destructor = runner.has_waited = true;
    }
    if (runner.first_sequence >= end_sequence) continue;
    has_runner = true;
    has_nonwaiting_runner |= !runner.has_waited;
  }
  // Two destructors that waited for each other would deadlock.
  return in_destructor ? has_nonwaiting_runner : has_runner;
}

void DestructorQueue::WaitForPending(Nanos progress_timeout) {
  std::uint64_t last_finished_count = finished_count();
  Nanos deadline = DeadlineAfter(MonotonicNow(), progress_timeout);
  std::optional<std::uint64_t> end_sequence;
  for (ExponentialBackoff backoff(kMinPollInterval, kMaxPollInterval);;) {
    bool has_running = false;
    bool has_queued = false;
    {
      const RuntimeScope scope(CallKind::kKeepsThread);
      const SpinLockHolder holder(lock_);
      RequeueAbandonedBatches();
      end_sequence =
          std::max(end_sequence.value_or(dequeued_count_ + queued_count()), requeued_end_sequence_);
      has_running = MustWaitForRunner(*end_sequence);
      has_queued = dequeued_count_ < *end_sequence;
    }
    if (!has_running && (!has_queued || running_without_runtime)) return;
    if (!has_running) StartRunners();
    if (finished_count() != last_finished_count) {
      last_finished_count = finished_count();
      deadline = DeadlineAfter(MonotonicNow(), progress_timeout);
    } else if (MonotonicNow() >= deadline) {
      return;
    }
    SleepFor(backoff.NextDelay(), WaitReason::kFinalizerWait);
  }
}

}  // namespace weft::internal::heap
