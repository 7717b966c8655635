#include "weft/scheduler/internal/run_queue/level_queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/base/single_writer.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {
namespace {

constexpr std::uint32_t kHalfCapacity = std::min(Policy::kLocalCapacity / 2, kMaxBatchSize);

// Whether goroutines come from the global queue one at a time, into the front slot.
constexpr bool kRefillsSingly = Policy::kSharedPopInterval != 0 || kHalfCapacity == 0;

}  // namespace

std::optional<std::uint32_t> LevelQueue::AdvanceRound(Level level, GlobalQueue& global_queue) {
  const std::uint32_t global_size = global_queue.size(level);
  if (global_size == 0) {
    if (!kRefillsSingly) round_end_ = push_count();
    return std::nullopt;
  }
  if (has_queued() && CountPopsUntil(round_end_) != 0) return CountPopsUntil(round_end_);

  if (kRefillsSingly && (has_queued() || kHalfCapacity == 0)) {
    Task* task = nullptr;
    if (!has_front() && global_queue.Pop(level, {&task, 1}, refill_count_++) != 0) {
      ExchangeFront(static_cast<Goroutine*>(task));
    }
  } else {
    if (has_queued() && length() + global_size > Policy::kLocalCapacity) Spill(level, global_queue);
    Refill(level, global_queue);
  }
  round_end_ = kRefillsSingly ? pop_count() + Policy::kSharedPopInterval : push_count();
  return CountPopsUntil(round_end_);
}

void LevelQueue::RemoveIf(GoroutinePredicate predicate, WakeList& removed) {
  if (has_front() && predicate(*front_.load(std::memory_order_relaxed))) {
    removed.PushBack(*ExchangeFront(nullptr));
  }
  AddSingleWriter(pop_count_, RemoveFromQueueIf(tasks_, length(), predicate, removed));
}

// The goroutines that are due first stay here.
void LevelQueue::PushOverflow(Goroutine& goroutine, Level level, GlobalQueue& global_queue) {
  std::array<Task*, (2 * kHalfCapacity) + 1> batch;
  for (Task*& task : std::span(batch).first(2 * kHalfCapacity)) task = tasks_.Pop();
  batch.back() = &goroutine;
  for (Task* task : std::span(batch).first(kHalfCapacity)) tasks_.Push(task);
  AddSingleWriter(push_count_, -kHalfCapacity);
  if (!kRefillsSingly && global_queue.size(level) == 0) round_end_ = push_count();
  global_queue.Push(level, std::span(batch).subspan(kHalfCapacity));
}

void LevelQueue::Spill(Level level, GlobalQueue& global_queue) {
  CountHeuristic(Heuristic::kQueueExchange);
  std::array<Task*, kMaxBatchSize> batch;
  while (const std::size_t count = std::min<std::size_t>(length(), batch.size())) {
    for (Task*& task : std::span(batch).first(count)) task = Pop();
    global_queue.Push(level, std::span(batch).first(count));
  }
}

void LevelQueue::Refill(Level level, GlobalQueue& global_queue) {
  std::array<Task*, kHalfCapacity> batch;
  const std::size_t room = std::min(kHalfCapacity, Policy::kLocalCapacity - length());
  const std::uint32_t count =
      global_queue.Pop(level, std::span(batch).first(room), refill_count_++);
  for (std::uint32_t i = 0; i < count; ++i) {
    // Prefetch() covers the rest.
    if (i <= kPrefetchDistance) static_cast<const Goroutine*>(batch[i])->PrefetchForRun();
    tasks_.Push(batch[i]);
  }
  AddSingleWriter(push_count_, count);
}

}  // namespace weft::internal
