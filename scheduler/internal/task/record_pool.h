// Allocation of fixed-size records inside the runtime, where malloc is not allowed. A record is
// constructed once, is reused, and is never unmapped. Its type has a method PrefetchForReuse, and a
// free record must remain valid if its bytes become zero.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_RECORD_POOL_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_RECORD_POOL_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "weft/base/arena.h"
#include "weft/base/atomic.h"
#include "weft/base/lock_rank.h"
#include "weft/base/page_vector.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// Owns every record that has ever been allocated, and the free list. Thread-safe.
template <class T>
class RecordPool {
  struct Block;

 public:
  static constexpr std::size_t kBlockSize = 64;

  // A position in the list of blocks. Its initial value is null.
  using Cursor = const Block*;

  // Fills `batch`, which has at most kBlockSize elements, with free records.
  [[gnu::noinline]] void Take(std::span<T*> batch) {
    lock_.Lock();
    while (free_.size() < batch.size() && !discarded_.empty()) {
      std::span<T>& run = discarded_.back();
      const std::size_t count = std::min(run.size(), kBlockSize);
      AddToFreeList(run.first(count));
      run = run.subspan(count);
      if (run.empty()) discarded_.pop_back();
    }
    if (free_.size() < batch.size()) {
      // The lock is released so that the block's page faults do not delay other threads.
      lock_.Unlock();
      Block* block = block_arena_.New<Block>();
      block->records = record_arena_.New<std::array<T, kBlockSize>>();
      lock_.Lock();
      block->next = blocks_.load(std::memory_order_relaxed);
      blocks_.store(block, std::memory_order_release);
      AddToFreeList(*block->records);
    }
    std::copy(free_.end() - batch.size(), free_.end(), batch.begin());
    free_.truncate(free_.size() - batch.size());
    min_free_count_ = std::min(min_free_count_, free_.size());
    lock_.Unlock();
  }

  [[gnu::noinline]] void Put(std::span<T* const> batch) {
    const SpinLockHolder holder(lock_);
    for (T* record : batch) free_.push_back(record);
  }

  // Visits every record, free or not. It takes no lock, so it is async-signal-safe.
  template <class F>
  void ForEach(F visit) const {
    // The acquire load pairs with Take.
    for (Block* block = blocks_.load(std::memory_order_acquire); block != nullptr;
         block = block->next) {
      for (T& record : *block->records) visit(record);
    }
  }

  // Advances `cursor` cyclically, and returns the records of its block, free or not. The result is
  // empty only if the pool has no records. It takes no lock.
  std::span<T> GetNextBlock(Cursor& cursor) const {
    if (cursor != nullptr) cursor = cursor->next;
    if (cursor == nullptr) cursor = blocks_.load(std::memory_order_acquire);  // Pairs with Take.
    return cursor == nullptr ? std::span<T>() : *cursor->records;
  }

  // Returns to the kernel the pages of as many free records as have not been needed since the
  // previous call. It calls `may_discard` once no other thread can take those records, and keeps
  // the pages if that returns false. Returns whether a later call may release more. One thread at a
  // time may call it.
  template <class F>
  bool Trim(F may_discard) {
    PageVector<T*> idle;
    TakeIdleRecords(idle);
    if (!idle.empty() && may_discard()) {
      DiscardWholePages(idle);
      fragmented_count_ = idle.size();
    }
    Put(idle);
    const SpinLockHolder holder(lock_);
    free_.Trim();
    discarded_.Trim();
    min_free_count_ = free_.size();
    return free_.size() >= fragmented_count_ + kMinRecordsPerTrim;
  }

 private:
  // It is stored apart from the records, whose pages Trim discards.
  struct Block {
    Block* next = nullptr;
    std::array<T, kBlockSize>* records = nullptr;
  };

  // In reverse, so that records are used in ascending address order, which the CPU prefetches.
  void AddToFreeList(std::span<T> records) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    for (std::size_t i = records.size(); i-- > 0;) free_.push_back(&records[i]);
  }

  // It takes a block at a time, so that it never holds the lock for long.
  void TakeIdleRecords(PageVector<T*>& idle) {
    lock_.Lock();
    std::size_t remaining = min_free_count_;
    lock_.Unlock();
    fragmented_count_ = std::min(fragmented_count_, remaining);
    if (remaining < fragmented_count_ + kMinRecordsPerTrim) return;
    for (std::size_t count = 1; count != 0; remaining -= count) {
      std::array<T*, kBlockSize> batch;
      {
        const SpinLockHolder holder(lock_);
        count = std::min({remaining, free_.size(), batch.size()});
        std::copy(free_.end() - count, free_.end(), batch.begin());
        free_.truncate(free_.size() - count);
      }
      for (T* record : std::span(batch).first(count)) idle.push_back(record);
    }
  }

  // Discards each page that has only `records`, and leaves there the records on other pages.
  void DiscardWholePages(PageVector<T*>& records) {
    std::ranges::sort(records);
    std::size_t kept_count = 0;
    for (std::size_t first = 0, last = 0; first < records.size(); first = last) {
      last = first + 1;
      while (last < records.size() && records[last] == records[last - 1] + 1) ++last;
      const std::span<T> run(records[first], last - first);
      const std::span<T> discarded = DiscardPagesWithin(run);
      for (T& record : run) {
        const bool is_discarded =
            &record >= discarded.data() && &record < discarded.data() + discarded.size();
        if (!is_discarded) records[kept_count++] = &record;
      }
      if (discarded.empty()) continue;
      const SpinLockHolder holder(lock_);
      discarded_.push_back(discarded);
    }
    records.truncate(kept_count);
  }

  // Discards the whole pages in `run`, and returns the records that are entirely on them.
  static std::span<T> DiscardPagesWithin(std::span<T> run) {
    const auto address = reinterpret_cast<std::uintptr_t>(run.data());
    const std::uintptr_t begin = RoundUp(address, GetPageSize());
    const std::uintptr_t end = (address + run.size_bytes()) / GetPageSize() * GetPageSize();
    if (begin >= end) return run.first(0);
    DiscardPages(reinterpret_cast<void*>(begin), end - begin);
    return run.first((end - address) / sizeof(T))
        .subspan((begin - address + sizeof(T) - 1) / sizeof(T));
  }

  Arena block_arena_;
  Arena record_arena_;
  Atomic<Block*> blocks_{nullptr};  // Written under `lock_`.
  SpinLock lock_{LockRank::kPool};
  PageVector<T*> free_ ABSL_GUARDED_BY(lock_);
  std::size_t min_free_count_ ABSL_GUARDED_BY(lock_) = 0;      // Of `free_`, since the last Trim.
  PageVector<std::span<T>> discarded_ ABSL_GUARDED_BY(lock_);  // Free records that have no pages.
  // How many idle records Trim has left in `free_`, because they share pages with records in use.
  std::size_t fragmented_count_ = 0;
};

// One processor's free records. The most recently freed is reused first.
template <class T>
class RecordCache {
 public:
  explicit RecordCache(RecordPool<T>& pool) : pool_(pool) {}

  WEFT_ALWAYS_INLINE T& Take() {
    if (size_ == cold_count_) [[unlikely]] {
      return TakeCold();
    }
    return *free_[--size_];
  }

  WEFT_ALWAYS_INLINE void Put(T& record) {
    if (size_ == free_.size()) [[unlikely]] {
      return PutAfterRelease(record);
    }
    free_[size_++] = &record;
  }

  // Returns every record to the pool.
  void Flush() {
    pool_.Put({free_.data(), std::exchange(size_, 0)});
    cold_count_ = 0;
  }

 private:
  static constexpr std::size_t kBatchSize = RecordPool<T>::kBlockSize;

  [[gnu::noinline]] T& TakeCold() {
    if (size_ == 0) Refill();
    cold_count_ = --size_;
    if (size_ >= kPrefetchDistance) free_[size_ - kPrefetchDistance]->PrefetchForReuse();
    return *free_[size_];
  }

  [[gnu::noinline]] void PutAfterRelease(T& record) {
    size_ -= kBatchSize;
    pool_.Put({&free_[size_], kBatchSize});
    free_[size_++] = &record;
  }

  [[gnu::noinline]] void Refill() {
    size_ = kBatchSize;
    pool_.Take({free_.data(), size_});
    for (std::size_t i = 1; i <= kPrefetchDistance; ++i) free_[size_ - i]->PrefetchForReuse();
  }

  RecordPool<T>& pool_;
  std::size_t size_ = 0;
  // The first this many records came from the pool, and so were probably freed on another CPU or
  // long ago. It is at most `size_`, and less than kBatchSize.
  std::size_t cold_count_ = 0;
  std::array<T*, 2 * kBatchSize> free_{};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_RECORD_POOL_H_
