#include "weft/scheduler/internal/run_queue/local_queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/run_queue/level_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/run_queue/spawn_stack.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// Takes half of the oldest entries that have the same join key. In a recursive program those are
// siblings, and so have about equal amounts of work.
std::uint32_t StealChildren(SpawnStack& stack, std::span<SpawnEntry> batch) {
  const std::uint32_t limit = std::min<std::size_t>(stack.size(), 2 * batch.size());
  std::uint32_t sibling_count = 1;
  while (sibling_count < limit &&
         stack.PeekOldest(sibling_count).join_key() == stack.PeekOldest().join_key()) {
    ++sibling_count;
  }
  const std::uint32_t count = (sibling_count + 1) / 2;
  for (SpawnEntry& entry : batch.first(count)) entry = stack.PopOldest();
  return count;
}

}  // namespace

LevelMask LocalQueue::GetLevels(bool include_active_children) const {
  const Level current = level();
  LevelMask levels = 0;
  if (GetRunNext() != nullptr ||
      (include_active_children && spawn_stacks_[GetPriorityIndex(current)].has_active())) {
    levels = ToMask(current);
  }
  ForEachLevel(occupied_levels_.load(std::memory_order_relaxed), [&](Level level) {
    if (!levels_[level].empty() || (GetClass(level) == RunClass::kReady &&
                                    spawn_stacks_[GetPriorityIndex(level)].has_suspended())) {
      levels |= ToMask(level);
    }
  });
  return levels;
}

std::uint32_t LocalQueue::size() const {
  std::uint32_t total = GetRunNext() != nullptr ? 1 : 0;
  ForEachLevel(occupied_levels_.load(std::memory_order_relaxed), [&](Level level) {
    total += levels_[level].length() + (levels_[level].has_front() ? 1 : 0);
    if (GetClass(level) == RunClass::kReady) total += spawn_stacks_[GetPriorityIndex(level)].size();
  });
  return total;
}

LocalQueue::Snapshot LocalQueue::TakeSnapshot() const {
  Snapshot snapshot;
  snapshot.levels = GetLevels();
  ForEachLevel(snapshot.levels, [&](Level level) {
    const int priority = GetPriorityIndex(level);
    snapshot.push_counts[level] = levels_[level].push_count();
    snapshot.spawn_generations[priority] = spawn_stacks_[priority].generation();
  });
  return snapshot;
}

LevelMask LocalQueue::GetDelayedLevels(const Snapshot& snapshot) const {
  LevelMask delayed = 0;
  ForEachLevel(snapshot.levels, [&](Level level) {
    const LevelQueue& queue = levels_[level];
    if (queue.has_front() ||
        (!queue.empty() && queue.CountPopsUntil(snapshot.push_counts[level]) != 0)) {
      delayed |= ToMask(level);
    }
    const int priority = GetPriorityIndex(level);
    const SpawnStack& stack = spawn_stacks_[priority];
    // NOLINTNEXTLINE(readability-container-size-empty): only the owner may call empty.
    if (stack.size() != 0 && stack.generation() == snapshot.spawn_generations[priority]) {
      delayed |= ToMask(ReplaceClass(level, RunClass::kReady));
    }
  });
  return delayed;
}

void LocalQueue::PushBack(Goroutine& goroutine) {
  const BiasedLockHolder holder(lock_, owner_);
  PushLocked(goroutine.level(), goroutine);
}

void LocalQueue::PushFront(Level level, Goroutine& goroutine) {
  const BiasedLockHolder holder(lock_, owner_);
  MarkOccupied(level);
  if (Goroutine* displaced = levels_[level].ExchangeFront(&goroutine))
    PushLocked(level, *displaced);
}

bool LocalQueue::IsNewestChildSiblingOrAbsent(const void* join_key) {
  const BiasedLockHolder holder(lock_, owner_);
  return spawned_->empty() || spawned_->PeekNewest().join_key() == join_key;
}

void LocalQueue::FlushOrderedChildren() {
  const BiasedLockHolder holder(lock_, owner_);
  FlushOrderedChildrenLocked();
}

Goroutine* LocalQueue::PopFront() {
  const BiasedLockHolder holder(lock_, owner_);
  return current_->has_front() ? current_->ExchangeFront(nullptr) : PopLocked</*kMayCall=*/true>();
}

void LocalQueue::EndSlice() {
  const BiasedLockHolder holder(lock_, owner_);
  EndSliceLocked();
}

void LocalQueue::SetLevel(Level level) {
  const BiasedLockHolder holder(lock_, owner_);
  SetLevelLocked(level);
}

std::uint32_t LocalQueue::PrepareToRun(Level level, Nanos now) {
  const BiasedLockHolder holder(lock_, owner_);
  SetLevelLocked(level);
  SliceHistory& slice = slices_[level];
  const bool has_children = GetClass(level) == RunClass::kReady && !spawned_->empty();

  // Each goroutine that the policy's queue starts may bury the SpawnStack under its own children.
  // Longer slices for a deeper stack keep that memory bounded.
  const Nanos max_slice =
      kMaxRunNextChain +
      (has_children ? std::min(spawned_->size() * kSliceTimePerChild, kMaxSliceTimeForChildren)
                    : 0);
  const bool has_popped = slice.pop_count != current_->pop_count();
  if (has_popped) {
    slice.start_time = now;
    slice.suspends_children = false;
  } else if (now - slice.start_time > max_slice) {
    if (GetRunNext() != nullptr || spawned_->has_active()) CountHeuristic(Heuristic::kChainLimit);
    EndSliceLocked();
    slice.start_time = now;
    slice.suspends_children = true;
  }
  if (has_children) AgeOldestChild(now);
  if (spawned_->empty()) spawned_->Reset();

  const std::optional<std::uint32_t> pops_in_round = current_->AdvanceRound(level, global_queue_);
  if (has_children && spawned_->has_suspended() &&
      (!slice.suspends_children || !current_->has_queued())) {
    DemoteRunNext();
    spawned_->ActivateAll();
  }
  slice.pop_count = current_->pop_count();

  // While a slice continues, switches do not bring the end of the round closer.
  const bool continues_slice = !has_popped && (GetRunNext() != nullptr || spawned_->has_active());
  if (continues_slice || pops_in_round.value_or(0) == 0) return kSwitchesPerCheck;
  return std::min(*pops_in_round, kSwitchesPerCheck);
}

Goroutine* LocalQueue::StealFrom(LocalQueue& victim, Level level, std::uint32_t max_count) {
  std::array<Goroutine*, kMaxBatchSize> goroutines;
  std::array<SpawnEntry, kMaxBatchSize> children;
  std::uint32_t goroutine_count = 0;
  std::uint32_t child_count = 0;
  Goroutine* first = nullptr;
  const int priority = GetPriorityIndex(level);
  {
    const BiasedLockHolder holder(victim.lock_, owner_);
    LevelQueue& queue = victim.levels_[level];
    SpawnStack& stack = victim.spawn_stacks_[priority];
    if (queue.has_front()) {
      first = queue.ExchangeFront(nullptr);
    } else if (const std::uint32_t length = queue.length(); length != 0) {
      goroutine_count = std::min({Policy::GetStealCount(length), max_count, kMaxBatchSize}) - 1;
      first = queue.Steal();
      for (Goroutine*& goroutine : std::span(goroutines).first(goroutine_count)) {
        goroutine = queue.Steal();
      }
    } else if (!stack.empty() && (GetClass(level) == RunClass::kReady || level == victim.level())) {
      child_count = StealChildren(stack, children);
      first = &children[0].GetOrCreateGoroutine();
      level = first->level();
    } else if (level == victim.level()) {
      first = victim.ExchangeRunNext(nullptr);
    }
  }
  if (first == nullptr) return nullptr;

  const BiasedLockHolder holder(lock_, owner_);
  SetLevelLocked(level);
  for (std::uint32_t i = 0; i < goroutine_count; ++i) {
    if (i < kPrefetchDistance) goroutines[i]->PrefetchForRun();
    PushLocked(level, *goroutines[i]);
  }
  for (std::uint32_t i = 1; i < child_count; ++i) {
    // Siblings are never lazy.
    Goroutine& child = children[i].goroutine();
    if (i < kPrefetchDistance) child.PrefetchForRun();
    if (children[i].starts_in_order()) {
      PushLocked(child.level(), child);
      continue;
    }
    spawned_->Push(children[i]);
  }
  return first;
}

void LocalQueue::Drain(BiasOwner* bias) {
  const BiasedLockHolder holder(lock_, bias);
  DemoteRunNext();
  ForEachLevel(occupied_levels_.load(std::memory_order_relaxed), [&](Level level) {
    LevelQueue& queue = levels_[level];
    if (queue.has_front()) global_queue_.Push(level, *queue.ExchangeFront(nullptr));
    while (queue.has_queued()) global_queue_.Push(level, *queue.Pop());
  });
  for (SpawnStack& stack : spawn_stacks_) {
    while (!stack.empty()) {
      Goroutine& child = stack.PopOldest().GetOrCreateGoroutine();
      global_queue_.Push(child.level(), child);
    }
    stack.ActivateAll();
  }
}

void LocalQueue::RemoveIf(Level level, GoroutinePredicate predicate, WakeList& removed) {
  if ((GetLevels() & ToMask(level)) == 0) return;
  const BiasedLockHolder holder(lock_, nullptr);
  if (const Goroutine* next = GetRunNext(); next != nullptr && predicate(*next)) {
    removed.PushBack(*ExchangeRunNext(nullptr));
  }
  levels_[level].RemoveIf(predicate, removed);
}

// As with Go's runnext, the newest child runs first, and its siblings then run in order.
Goroutine* LocalQueue::PopChildSlow() {
  const SpawnEntry child = spawned_->PeekNewest();
  spawned_->DropNewest();
  if (child.starts_in_order()) FlushNewestOrderedChildren();
  return &child.GetOrCreateGoroutine();
}

void LocalQueue::PushLocked(Level level, Goroutine& goroutine) {
  MarkOccupied(level);
  levels_[level].Push(goroutine, level, global_queue_);
}

void LocalQueue::MarkOccupied(Level level) {
  occupied_levels_.store(occupied_levels_.load(std::memory_order_relaxed) | ToMask(level),
                         std::memory_order_relaxed);
}

void LocalQueue::DemoteRunNext() {
  Goroutine* const next = GetRunNext();
  if (next == nullptr) return;
  PushLocked(next->level(), *next);
  next_.store(nullptr, std::memory_order_relaxed);  // Last, so that the queue never appears empty.
}

void LocalQueue::FlushNewestOrderedChildren() {
  std::uint32_t count = 0;
  while (count < spawned_->size() && spawned_->PeekNewest(count).starts_in_order()) ++count;
  for (std::uint32_t depth = count; depth-- > 0;) {
    Goroutine& child = spawned_->PeekNewest(depth).goroutine();
    PushLocked(child.level(), child);
  }
  spawned_->DropNewest(count);
}

void LocalQueue::FlushOrderedChildrenLocked() {
  FlushNewestOrderedChildren();
  while (!spawned_->empty() && spawned_->PeekOldest().starts_in_order()) {
    Goroutine& child = spawned_->PopOldest().goroutine();
    PushLocked(child.level(), child);
  }
}

void LocalQueue::EndSliceLocked() {
  DemoteRunNext();
  FlushOrderedChildrenLocked();
  spawned_->SuspendAll();
}

void LocalQueue::SetLevelLocked(Level level) {
  if (level == this->level()) return;
  EndSliceLocked();
  current_ = &levels_[level];
  spawned_ = &spawn_stacks_[GetPriorityIndex(level)];
  fast_path_level_ = GetClass(level) == RunClass::kReady ? level : kNoFastPath;
  occupied_levels_.store(
      GetLevels() | ToMask(level) | ToMask(ReplaceClass(level, RunClass::kReady)),
      std::memory_order_relaxed);
  level_.store(level, std::memory_order_relaxed);
}

// Goroutines that keep spawning successors would otherwise starve the older entries. The interval
// grows, because in a recursive program each aged entry buries the others under its own children.
void LocalQueue::AgeOldestChild(Nanos now) {
  AgingHistory& aging = aging_[GetPriorityIndex(level())];
  if (aging.generation != spawned_->generation()) {
    aging = {.deadline = now + kChildAgingInterval, .generation = spawned_->generation()};
  } else if (now >= aging.deadline && !spawned_->empty()) {
    CountHeuristic(Heuristic::kChildAging);
    aging.deadline = now + ((++aging.aged_count + 1) * kChildAgingInterval);
    Goroutine& child = spawned_->PopOldest().GetOrCreateGoroutine();
    PushLocked(child.level(), child);
  }
}

}  // namespace weft::internal
