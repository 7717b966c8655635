// Every span that is not in an AllocationCache, and the free pages: Go's mcentral and mheap. A span
// moves through these lists in each cycle:
//
//   cache -> partial or full -> (marking ends) -> pending specials, if its kind has any -> unswept
//     -> partial, full or free
//
// Sweeping is lazy: a cache sweeps the spans that it needs. Unless its comment says otherwise, each
// method requires a ScopedAllocationCache or a ScopedPause, so a pause finds every span in a list
// or in a cache.

#ifndef WEFT_GC_INTERNAL_SPAN_POOL_H_
#define WEFT_GC_INTERNAL_SPAN_POOL_H_

#include <array>
#include <cstddef>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/spin_lock.h"
#include "weft/gc/internal/destructor_queue.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/page_allocator.h"
#include "weft/gc/internal/page_map.h"

namespace weft::internal::heap {

class SpanPool {
 public:
  struct AcquiredSpan {
    Span* span = nullptr;   // Null if the heap cannot grow.
    bool is_empty = false;  // All its slots are free.
    bool is_zeroed = false;
  };

  SpanPool();

  // Returns a swept span that has a free slot.
  AcquiredSpan AcquireSpan(SlotLayout layout);
  void ReturnSpan(Span& span, bool is_full);

  // The color of new objects and of marked objects.
  Color black() const { return black_; }
  // Call these two during a pause, after every cache has been flushed. FlipColors makes every
  // object white, and requires that every span has been swept.
  void FlipColors() { black_ = FlipColor(black_); }
  void StartSweep();

  // Each of these returns false if no span is available now.
  bool ProcessSpecialsOfOneSpan(DestructorQueue& destructors);
  bool SweepOneSpan();

  // Returns one short range of the cold pages of `arena` to the kernel. `start_page` is 0 in the
  // first call, and then the previous result. Returns 0 when no cold page remains.
  std::size_t ReleaseColdRange(std::size_t arena, std::size_t start_page);
  // Makes the pages that are free now cold.
  void AgeFreePages();
  std::size_t GetIdlePageCount();
  std::size_t GetArenaPageCount(std::size_t arena);

  // Any thread may call these at any time.
  bool has_pending_specials() const {
    return pending_specials_count_.load(std::memory_order_relaxed) != 0;
  }
  bool is_sweep_done() const { return unswept_count_.load(std::memory_order_relaxed) == 0; }
  std::size_t used_pages() const { return used_pages_.load(std::memory_order_relaxed); }
  std::size_t page_limit() const { return page_limit_.load(std::memory_order_relaxed); }
  void set_page_limit(std::size_t pages) { page_limit_.store(pages, std::memory_order_relaxed); }
  // The number of times that an arena could not grow for a reason other than page_limit().
  std::size_t growth_failure_count() const {
    return growth_failure_count_.load(std::memory_order_relaxed);
  }

 private:
  using SpanList = IntrusiveQueue<Span, &Span::next>;

  struct SpanClassLists {
    SpanList partial;
    SpanList full;
    SpanList unswept;
  };

  // Each sweeps one span with `lock_` released, and returns false if no span is available.
  bool SweepSpanOfClass(std::size_t span_class) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  bool SweepSpanOfAnyClass() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  AcquiredSpan AllocateSpan(SlotLayout layout) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  void FreeSpan(Span& span) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  Color black_ = Color::kOdd;
  Atomic<std::size_t> page_limit_{SIZE_MAX};

  alignas(kCacheLineSize) SpinLock lock_{LockRank::kPool};
  // Written under `lock_`. The first two include the spans that are being processed or swept.
  Atomic<std::size_t> pending_specials_count_{0};
  Atomic<std::size_t> unswept_count_{0};
  Atomic<std::size_t> used_pages_{0};
  Atomic<std::size_t> growth_failure_count_{0};

  std::array<std::size_t, kObjectKindCount> span_count_by_kind_ ABSL_GUARDED_BY(lock_){};
  std::size_t next_class_to_sweep_ ABSL_GUARDED_BY(lock_) = 0;
  SpanList pending_specials_ ABSL_GUARDED_BY(lock_);
  std::array<SpanClassLists, kSpanClassCount> lists_ ABSL_GUARDED_BY(lock_);
  std::array<PageAllocator, kArenaCount> page_allocators_ ABSL_GUARDED_BY(lock_);
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_SPAN_POOL_H_
