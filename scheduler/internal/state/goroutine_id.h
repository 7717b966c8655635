// Assigns ids to goroutines and counts them, with no shared write for most goroutines.

#ifndef WEFT_SCHEDULER_INTERNAL_STATE_GOROUTINE_ID_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_GOROUTINE_ID_H_

#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/single_writer.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// The state that all processors and plain threads share. Thread-safe.
class alignas(kCacheLineSize) GoroutineIdSource {
 public:
  // Reserves `count` consecutive ids, and returns the id before the first.
  std::uint64_t Reserve(std::uint64_t count) {
    return last_id_.fetch_add(count, std::memory_order_relaxed);
  }

  // For a caller that has no processor.
  void Assign(Goroutine& goroutine) {
    goroutine.id = Reserve(1) + 1;
    live_count_.fetch_add(1, std::memory_order_relaxed);
  }

  // Added to every GoroutineIdCache::live_count(), it gives the number of goroutines.
  std::int64_t live_count() const { return live_count_.load(std::memory_order_relaxed); }

  // Makes the next id 1.
  void Reset(std::int64_t live_count) {
    last_id_.store(0, std::memory_order_relaxed);
    live_count_.store(live_count, std::memory_order_relaxed);
  }

 private:
  Atomic<std::uint64_t> last_id_{0};
  Atomic<std::int64_t> live_count_{0};
};

// One processor's block of ids. Only the processor's holder may change it.
class GoroutineIdCache {
 public:
  explicit GoroutineIdCache(GoroutineIdSource& source) : source_(source) {}

  WEFT_ALWAYS_INLINE void Assign(Goroutine& goroutine) {
    if (empty()) [[unlikely]] {
      id_offset_ = source_.Reserve(kGoroutineIdBlockSize) - block_end_count_;
      block_end_count_ += kGoroutineIdBlockSize;
    }
    AssignFromBlock(goroutine);
  }
  // Requires !empty().
  WEFT_ALWAYS_INLINE void AssignFromBlock(Goroutine& goroutine) {
    goroutine.id = id_offset_ + AddSingleWriter(start_count_);
  }

  WEFT_ALWAYS_INLINE void RecordExit() { AddSingleWriter(exit_count_); }

  bool empty() const { return start_count() == block_end_count_; }
  void DiscardBlock() { block_end_count_ = start_count(); }

  // The goroutines that started here minus those that ended here. Any thread may read it.
  std::int64_t live_count() const {
    // A goroutine that starts and ends between the loads is counted, rather than subtracted.
    const std::uint64_t exit_count = exit_count_.load(std::memory_order_acquire);
    return static_cast<std::int64_t>(start_count() - exit_count);
  }

 private:
  std::uint64_t start_count() const { return start_count_.load(std::memory_order_relaxed); }

  Atomic<std::uint64_t> start_count_{0};
  Atomic<std::uint64_t> exit_count_{0};
  std::uint64_t block_end_count_ = 0;  // The value of `start_count_` that ends the block.
  std::uint64_t id_offset_ = 0;        // The last id minus `start_count_`.
  GoroutineIdSource& source_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_GOROUTINE_ID_H_
