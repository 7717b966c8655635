#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LOCAL_QUEUE_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LOCAL_QUEUE_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/lock_rank.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/level_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/run_queue/spawn_stack.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// One processor's runnable goroutines. The processor runs one level at a time, and takes, in order:
//  - the goroutine in that level's front slot, but only in the scheduling loop;
//  - runnext, the goroutine most recently woken, which continues the time slice;
//  - the newest active entry of the SpawnStack, which also continues the slice;
//  - a goroutine from the policy's queue for that level, which begins a slice.
//
// The lock is biased, so the owner executes no read-modify-write unless steals are frequent. Only
// the owner may call a method unless its comment says otherwise. A method whose name ends in
// "IfBiased" makes no function call, and changes nothing if it fails. Its caller passes the owner
// to save a load.
class LocalQueue {
 public:
  // The queue's state at one instant, to detect later whether any of its goroutines still waits.
  struct Snapshot {
    bool empty() const { return levels == 0; }

    LevelMask levels = 0;
    // Only the elements for `levels` are initialized.
    std::array<std::uint32_t, kLevelCount> push_counts;
    std::array<std::uint32_t, kPriorityCount> spawn_generations;
  };

  LocalQueue(BiasOwner& owner, GlobalQueue& global_queue)
      : owner_(&owner), global_queue_(global_queue) {
    current_ = &levels_[kDefaultLevel];
    spawned_ = &spawn_stacks_[GetPriorityIndex(kDefaultLevel)];
  }

  // Any thread may call this group. The results are hints unless the caller has issued a fence.
  Level level() const { return level_.load(std::memory_order_relaxed); }
  // Returns the levels that have goroutines.
  LevelMask GetLevels() const { return GetLevels(/*include_active_children=*/true); }
  LevelMask GetLevels(bool include_active_children) const;
  bool empty() const { return GetLevels() == 0; }
  std::uint32_t size() const;
  std::uint32_t length(Level level) const { return levels_[level].length(); }
  Snapshot TakeSnapshot() const;
  // Returns the levels in which a goroutine, other than runnext, has waited since `snapshot`.
  LevelMask GetDelayedLevels(const Snapshot& snapshot) const;

  // Returns whether `goroutine` has class kReady and the current level, so that a wake-up, a yield
  // or a spawn need not reclassify it.
  WEFT_INLINE_IF_OPTIMIZED bool IsOnFastPath(const Goroutine& goroutine) const {
    return goroutine.level_and_boost() == fast_path_level_;
  }

  // Makes `goroutine`, which has the current level, runnext.
  WEFT_INLINE_IF_OPTIMIZED void PushNext(Goroutine& goroutine) {
    const BiasedLockHolder holder(lock_, owner_);
    Goroutine* const displaced = Policy::kRunNext ? ExchangeRunNext(&goroutine) : &goroutine;
    if (displaced != nullptr) current_->Push(*displaced, level(), global_queue_);
  }
  [[nodiscard]] WEFT_INLINE_IF_OPTIMIZED bool PushNextIfBiased(BiasOwner& owner,
                                                               Goroutine& goroutine) {
    BiasedGuard guard;
    if (!Policy::kRunNext || !lock_.LockIfBiased(&owner, guard)) return false;
    const bool is_vacant = GetRunNext() == nullptr;
    if (is_vacant) [[likely]] {
      next_.store(&goroutine, std::memory_order_relaxed);
    }
    guard.Unlock();
    return is_vacant;
  }

  // Pushes `goroutine` at its own level.
  void PushBack(Goroutine& goroutine);

  // Puts `goroutine` in the front slot of `level`. The caller must request a check.
  void PushFront(Level level, Goroutine& goroutine);

  // Pushes a child of the current level's priority. Returns the SpawnStack's previous size.
  WEFT_INLINE_IF_OPTIMIZED std::uint32_t PushChild(BiasOwner& owner, SpawnEntry child) {
    const BiasedLockHolder holder(lock_, &owner);
    return spawned_->Push(child);
  }
  // It also fails unless an older child waits.
  [[nodiscard]] WEFT_INLINE_IF_OPTIMIZED bool PushChildIfBiased(BiasOwner& owner,
                                                                SpawnEntry child) {
    BiasedGuard guard;
    if (!lock_.LockIfBiased(&owner, guard)) return false;
    const bool is_pushed = spawned_->TryPushAnother(child);
    guard.Unlock();
    return is_pushed;
  }

  // Pops the newest child if it has `join_key` and `accept` returns true for its entry.
  template <class F>
  WEFT_INLINE_IF_OPTIMIZED bool PopChildIf(BiasOwner& owner, const void* join_key, F accept) {
    const BiasedLockHolder holder(lock_, &owner);
    return spawned_->DropNewestIf(join_key, accept);
  }

  // Returns whether the newest child, if there is one, has `join_key`.
  bool IsNewestChildSiblingOrAbsent(const void* join_key);

  // Moves the children that start in order from the SpawnStack to their levels.
  void FlushOrderedChildren();

  // These return null if the current level has nothing to take.
  WEFT_INLINE_IF_OPTIMIZED Goroutine* Pop() {
    const BiasedLockHolder holder(lock_, owner_);
    return PopLocked</*kMayCall=*/true>();
  }
  WEFT_INLINE_IF_OPTIMIZED Goroutine* PopIfBiased(BiasOwner& owner) {
    BiasedGuard guard;
    if (!lock_.LockIfBiased(&owner, guard)) return nullptr;
    Goroutine* const next = PopLocked</*kMayCall=*/false>();
    guard.Unlock();
    return next;
  }
  // Pop for a goroutine that has ended. Short goroutines usually arrive in batches from another
  // CPU.
  WEFT_INLINE_IF_OPTIMIZED Goroutine* PopAndPrefetch() {
    const BiasedLockHolder holder(lock_, owner_);
    current_->Prefetch();
    return PopLocked</*kMayCall=*/true>();
  }
  // Pop for the scheduling loop.
  Goroutine* PopFront();

  // Pops a goroutine and pushes `yielder`, which has the current level. If there is nothing to pop,
  // does neither and returns null.
  WEFT_INLINE_IF_OPTIMIZED Goroutine* Rotate(Goroutine& yielder) {
    const BiasedLockHolder holder(lock_, owner_);
    Goroutine* const next = PopLocked</*kMayCall=*/true>();
    if (next != nullptr) current_->Push(yielder, level(), global_queue_);
    return next;
  }
  WEFT_INLINE_IF_OPTIMIZED Goroutine* RotateIfBiased(BiasOwner& owner, Goroutine& yielder) {
    BiasedGuard guard;
    if (!lock_.LockIfBiased(&owner, guard)) return nullptr;
    Goroutine* next = nullptr;
    if (GetRunNext() == nullptr && !spawned_->has_active() && current_->has_queued()) [[likely]] {
      next = current_->Rotate(yielder);
    }
    guard.Unlock();
    return next;
  }

  // Makes runnext and the active children wait for their turn.
  void EndSlice();

  // Makes `level` the current level.
  void SetLevel(Level level);

  // The same, and then ends the slice if it has lasted too long, and refills the level from the
  // global queue. Returns the number of switches after which it must be called again.
  std::uint32_t PrepareToRun(Level level, Nanos now);

  // Takes goroutines of `level` from `victim`, at most `max_count` of them from the policy's queue.
  // Returns the first, and pushes the others. If it succeeds, the current level is theirs.
  Goroutine* StealFrom(LocalQueue& victim, Level level, std::uint32_t max_count = kMaxBatchSize);

  // Moves every goroutine to the global queue. Any thread may call it, with its own `bias`.
  void Drain(BiasOwner* bias);

  // Like GlobalQueue::RemoveIf, except for the SpawnStacks. Any thread may call it.
  void RemoveIf(Level level, GoroutinePredicate predicate, WakeList& removed);

 private:
  // What PrepareToRun remembers about one level.
  struct SliceHistory {
    Nanos start_time = 0;
    std::uint32_t pop_count = 0;
    bool suspends_children = false;  // Until the policy's queue has had a turn.
  };

  // The same for one SpawnStack.
  struct AgingHistory {
    Nanos deadline = 0;
    std::uint32_t generation = 0;
    std::uint32_t aged_count = 0;
  };

  static constexpr std::uint8_t kNoFastPath = 0xff;

  Goroutine* GetRunNext() const { return next_.load(std::memory_order_relaxed); }

  // The rest require the lock.
  Goroutine* ExchangeRunNext(Goroutine* goroutine) {
    Goroutine* const previous = GetRunNext();
    next_.store(goroutine, std::memory_order_relaxed);
    return previous;
  }

  template <bool kMayCall>
  WEFT_INLINE_IF_OPTIMIZED Goroutine* PopLocked() {
    if (Goroutine* next = GetRunNext()) {
      next_.store(nullptr, std::memory_order_relaxed);
      return next;
    }
    if (SpawnStack& spawned = *spawned_; spawned.has_active()) {
      const SpawnEntry child = spawned.PeekNewest();
      if (!child.is_plain()) return kMayCall ? PopChildSlow() : nullptr;
      spawned.DropNewest();
      return &child.goroutine();
    }
    return current_->has_queued() ? current_->Pop() : nullptr;
  }

  Goroutine* PopChildSlow();
  void PushLocked(Level level, Goroutine& goroutine);
  void MarkOccupied(Level level);
  void DemoteRunNext();
  void FlushNewestOrderedChildren();
  void FlushOrderedChildrenLocked();
  void EndSliceLocked();
  void SetLevelLocked(Level level);
  void AgeOldestChild(Nanos now);

  BiasedLock<LockRank::kLocalQueue> lock_;
  BiasOwner* const owner_;

  // Written under `lock_`. Only the owner changes the current level.
  Atomic<Goroutine*> next_{nullptr};
  LevelQueue* current_;
  SpawnStack* spawned_;
  std::uint8_t fast_path_level_ = kDefaultLevel;
  Atomic<Level> level_{kDefaultLevel};
  // Includes the current level, the kReady level of its priority, and every level that is not
  // empty. Other threads read only these.
  Atomic<LevelMask> occupied_levels_{ToMask(kDefaultLevel)};

  // Guarded by `lock_`.
  std::array<SpawnStack, kPriorityCount> spawn_stacks_;
  GlobalQueue& global_queue_;
  std::array<SliceHistory, kLevelCount> slices_{};
  std::array<AgingHistory, kPriorityCount> aging_{};
  std::array<LevelQueue, kLevelCount> levels_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LOCAL_QUEUE_H_
