// The moves that wait for their slot's sequence number, by the address of that number. The table is
// not part of a channel, because the channel may be destroyed as soon as a number is stored.
//
//   mover                        waiter
//   store the sequence number    increment the waiter count
//   LightFence                   HeavyFence
//   read the waiter count        read the sequence number, under the bucket's lock

#ifndef WEFT_SYNC_INTERNAL_SLOT_WAIT_TABLE_H_
#define WEFT_SYNC_INTERNAL_SLOT_WAIT_TABLE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock_rank.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"

namespace weft::internal {

using SlotSequence = Atomic<std::uint32_t>;

struct SlotWaiter {
  // Acquire pairs with the store that ends the previous move.
  bool IsReady() const { return sequence->load(std::memory_order_acquire) == expected; }

  const SlotSequence* sequence;
  std::uint32_t expected;
  IntrusiveListNode<SlotWaiter> node{};
};

// Thread-safe. Call the last two methods inside the runtime.
template <std::size_t kBucketCount>
class SlotWaitTable {
 public:
  // A mover calls this after storing a sequence number, and calls TakeReady if it is true.
  WEFT_ALWAYS_INLINE bool MayHaveWaiters() const {
    LightFence();
    return waiter_count_.load(std::memory_order_relaxed) != 0;
  }

  // Returns false if `waiter` is ready. Otherwise adds it, and calls `on_added` before any thread
  // can take it.
  template <class F>
  bool AddUnlessReady(SlotWaiter& waiter, F on_added) {
    waiter_count_.fetch_add(1, std::memory_order_relaxed);
    HeavyFence();
    Bucket& bucket = GetBucket(waiter.sequence);
    const SpinLockHolder holder(bucket.lock);
    if (waiter.IsReady()) {
      waiter_count_.fetch_sub(1, std::memory_order_relaxed);
      return false;
    }
    bucket.waiters.PushBack(waiter);
    on_added();
    return true;
  }

  // Removes and returns a waiter for `sequence` that is ready, or returns null. It dereferences
  // `sequence` only if it has a waiter.
  SlotWaiter* TakeReady(const SlotSequence* sequence) {
    Bucket& bucket = GetBucket(sequence);
    const SpinLockHolder holder(bucket.lock);
    for (SlotWaiter& waiter : bucket.waiters) {
      if (waiter.sequence == sequence && waiter.IsReady()) {
        bucket.waiters.Remove(waiter);
        waiter_count_.fetch_sub(1, std::memory_order_relaxed);
        return &waiter;
      }
    }
    return nullptr;
  }

 private:
  struct alignas(kCacheLineSize) Bucket {
    SpinLock lock{LockRank::kWaitQueue};
    IntrusiveList<SlotWaiter, &SlotWaiter::node> waiters;  // Guarded by `lock`.
  };

  Bucket& GetBucket(const SlotSequence* sequence) {
    return buckets_[reinterpret_cast<std::uintptr_t>(sequence) % kBucketCount];
  }

  Atomic<int> waiter_count_{0};
  std::array<Bucket, kBucketCount> buckets_;
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_SLOT_WAIT_TABLE_H_
