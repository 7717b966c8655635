// Go's global run queue, with one queue for each level. If the policy allows, it is sharded, so
// that only a few processors contend for each lock. A thread always pushes to the same shard, which
// keeps its goroutines in order, and pops rotate through all shards.

#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_GLOBAL_QUEUE_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_GLOBAL_QUEUE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/lock_rank.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {

// Thread-safe.
class GlobalQueue {
 public:
  // These are hints unless the caller has issued a fence.
  LevelMask GetLevels() const {
    LevelMask levels = 0;
    for (const Shard& shard : shards()) levels |= shard.levels.load(std::memory_order_relaxed);
    return levels;
  }
  bool empty() const { return GetLevels() == 0; }
  std::uint32_t size(Level level) const {
    std::uint32_t total = 0;
    for (const Shard& shard : shards()) total += shard.size(level);
    return total;
  }
  std::uint32_t size() const;

  void Push(Level level, std::span<Task* const> batch);
  void Push(Level level, Goroutine& goroutine);

  // Moves one processor's share of `level` to the start of `batch`, and returns the count. The
  // search starts at the shard that `pop_count` selects, so a caller that counts its pops starves
  // no shard.
  std::uint32_t Pop(Level level, std::span<Task*> batch, std::uint32_t pop_count);

  // Returns a goroutine of the most urgent level, or null.
  Goroutine* Pop();

  // Moves the goroutines of `level` that `predicate` accepts to `removed`.
  void RemoveIf(Level level, GoroutinePredicate predicate, WakeList& removed);

  // Makes claimed or new goroutines runnable and pushes each at its level, for a caller that has no
  // processor and so may race with shutdown. If the queue is closed, drops them and returns false.
  bool InjectBatch(WakeList& goroutines);

  // Releases the memory that earlier backlogs have left in the queues.
  void Trim();

  // One thread at a time may call these.
  void SetProcs(std::uint32_t procs);
  void Open();
  void Close();  // Drops the queued goroutines.

 private:
  // Bounds the number of sizes that an idle processor reads.
  static constexpr std::uint32_t kMaxShards = Policy::kProcsPerShard == 0 ? 1 : 16;

  struct alignas(kCacheLineSize) Shard {
    std::uint32_t size(Level level) const { return sizes[level].load(std::memory_order_relaxed); }
    void Push(Level level, std::span<Task* const> batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock);
    void AddToSize(Level level, std::int32_t delta) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock);

    SpinLock lock{LockRank::kGlobalQueue};
    bool open ABSL_GUARDED_BY(lock) = false;
    // Written under `lock`.
    Atomic<LevelMask> levels{0};  // Those that are not empty.
    std::array<Atomic<std::uint32_t>, kLevelCount> sizes{};

    std::array<Policy::Shared, kLevelCount> tasks ABSL_GUARDED_BY(lock);
  };

  // Returns the shards that may hold goroutines.
  std::span<Shard> shards() { return {shards_.data(), GetShardCount()}; }
  std::span<const Shard> shards() const { return {shards_.data(), GetShardCount()}; }
  std::uint32_t GetShardCount() const {
    return kMaxShards == 1 ? 1 : pop_shard_count_.load(std::memory_order_relaxed);
  }
  Shard& GetThreadShard();

  // Any thread may read these. A plain thread may act on a stale `push_shard_count_`, so
  // `pop_shard_count_` never decreases.
  Atomic<std::uint32_t> push_shard_count_{1};
  Atomic<std::uint32_t> pop_shard_count_{1};
  Atomic<std::uint32_t> procs_per_shard_{1};

  std::array<Shard, kMaxShards> shards_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_GLOBAL_QUEUE_H_
