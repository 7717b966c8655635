#include "weft/scheduler/internal/run_queue/global_queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/random.h"
#include "weft/base/single_writer.h"
#include "weft/base/spin_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {

void GlobalQueue::Shard::Push(Level level, std::span<Task* const> batch) {
  for (Task* task : batch) tasks[level].Push(task);
  AddToSize(level, static_cast<std::int32_t>(batch.size()));
}

void GlobalQueue::Shard::AddToSize(Level level, std::int32_t delta) {
  const LevelMask others = levels.load(std::memory_order_relaxed) & ~ToMask(level);
  levels.store(AddSingleWriter(sizes[level], delta) == 0 ? others : others | ToMask(level),
               std::memory_order_relaxed);
}

std::uint32_t GlobalQueue::size() const {
  std::uint32_t total = 0;
  ForEachLevel(GetLevels(), [&](Level level) { total += size(level); });
  return total;
}

void GlobalQueue::Push(Level level, std::span<Task* const> batch) {
  Shard& shard = GetThreadShard();
  const SpinLockHolder holder(shard.lock);
  shard.Push(level, batch);
}

void GlobalQueue::Push(Level level, Goroutine& goroutine) {
  Push(level, std::array<Task*, 1>{&goroutine});
}

std::uint32_t GlobalQueue::Pop(Level level, std::span<Task*> batch, std::uint32_t pop_count) {
  const std::span<Shard> candidates = shards();
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    Shard& shard = candidates[candidates.size() == 1 ? 0 : (pop_count + i) % candidates.size()];
    if (shard.size(level) == 0) continue;
    const SpinLockHolder holder(shard.lock);
    const std::uint32_t share =
        (shard.size(level) / procs_per_shard_.load(std::memory_order_relaxed)) + 1;
    const std::uint32_t count =
        std::min({shard.size(level), share, static_cast<std::uint32_t>(batch.size())});
    if (count == 0) continue;
    for (Task*& task : batch.first(count)) task = shard.tasks[level].Pop();
    shard.AddToSize(level, -static_cast<std::int32_t>(count));
    return count;
  }
  return 0;
}

Goroutine* GlobalQueue::Pop() {
  Task* task = nullptr;
  if (const LevelMask levels = GetLevels(); levels != 0) Pop(GetMostUrgent(levels), {&task, 1}, 0);
  return static_cast<Goroutine*>(task);
}

void GlobalQueue::RemoveIf(Level level, GoroutinePredicate predicate, WakeList& removed) {
  for (Shard& shard : shards()) {
    if (shard.size(level) == 0) continue;
    const SpinLockHolder holder(shard.lock);
    const std::uint32_t count =
        RemoveFromQueueIf(shard.tasks[level], shard.size(level), predicate, removed);
    shard.AddToSize(level, -static_cast<std::int32_t>(count));
  }
}

bool GlobalQueue::InjectBatch(WakeList& goroutines) {
  Shard& shard = GetThreadShard();
  while (!goroutines.empty()) {
    const SpinLockHolder holder(shard.lock);
    if (!shard.open) {
      goroutines = {};
      return false;
    }
    for (std::uint32_t i = 0; i < kMaxBatchSize && !goroutines.empty(); ++i) {
      auto& goroutine = static_cast<Goroutine&>(*goroutines.PopFront());
      // It was claimed just before an earlier runtime ended.
      if (goroutine.abandoned()) continue;
      goroutine.SetStatus(Status::kRunnable);
      shard.Push(goroutine.level(), std::array<Task*, 1>{&goroutine});
    }
  }
  return true;
}

void GlobalQueue::Trim() {
  const auto trim_if_supported = [](auto& tasks) {
    if constexpr (requires { tasks.Trim(); }) tasks.Trim();
  };
  for (Shard& shard : shards()) {
    const SpinLockHolder holder(shard.lock);
    std::ranges::for_each(shard.tasks, trim_if_supported);
  }
}

void GlobalQueue::SetProcs(std::uint32_t procs) {
  const std::uint32_t shard_count =
      std::min(((procs - 1) / std::max(Policy::kProcsPerShard, 1U)) + 1, kMaxShards);
  procs_per_shard_.store(procs / shard_count, std::memory_order_relaxed);
  pop_shard_count_.store(std::max(GetShardCount(), shard_count), std::memory_order_relaxed);
  push_shard_count_.store(shard_count, std::memory_order_release);  // Pairs with GetThreadShard.
}

void GlobalQueue::Open() {
  for (Shard& shard : shards_) {
    const SpinLockHolder holder(shard.lock);
    shard.open = true;
  }
}

void GlobalQueue::Close() {
  for (Shard& shard : shards_) {
    const SpinLockHolder holder(shard.lock);
    shard.open = false;
  }
  while (Pop() != nullptr) {
  }
}

GlobalQueue::Shard& GlobalQueue::GetThreadShard() {
  const std::uint32_t shard_count =
      kMaxShards == 1 ? 1 : push_shard_count_.load(std::memory_order_acquire);
  if (shard_count == 1) return shards_[0];
  return shards_[Random(reinterpret_cast<std::uintptr_t>(&CurrentThread())).Uniform(shard_count)];
}

}  // namespace weft::internal
