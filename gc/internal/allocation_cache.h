// The spans that each processor allocates from: Go's mcache. Plain threads, which a world stop does
// not suspend, share one cache under a lock.

#ifndef WEFT_GC_INTERNAL_ALLOCATION_CACHE_H_
#define WEFT_GC_INTERNAL_ALLOCATION_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/arena.h"
#include "weft/base/spin_lock.h"
#include "weft/gc/internal/allocate.h"
#include "weft/gc/internal/marker.h"
#include "weft/gc/internal/page_map.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

struct Heap;

// Access it only through a ScopedAllocationCache or a ScopedPause.
class AllocationCache {
 public:
  struct Allocation {
    std::byte* slot = nullptr;  // Null if the heap cannot grow.
    bool needs_zeroing = false;
    std::size_t reported_bytes = 0;  // What this call added to the pacer's allocated bytes.
  };

  explicit AllocationCache(FreeRuns& fast_path_runs) : fast_path_runs_(fast_path_runs) {}

  Allocation Allocate(Heap& heap, SlotLayout layout);
  // Frees the reserved slots that were not allocated, and returns the spans to the SpanPool.
  void Flush(Heap& heap);

  MarkStack& mark_stack() { return mark_stack_; }

 private:
  // The span that supplies the runs of one span class.
  struct CachedSpan {
    Span* span = nullptr;
    std::uint32_t next_slot_index = 0;
    FreeRun slow_path_run;  // The current run, while the fast path must not use it.
  };

  Allocation AllocateLarge(Heap& heap, SlotLayout layout);
  // Stores the next run of free slots in `run`. Returns false if the heap cannot grow.
  bool RefillRun(Heap& heap, SlotLayout layout, FreeRun& run);
  // Colors `count` free slots black, and counts them as allocated.
  FreeRun ReserveRun(Heap& heap, Slot first_slot, std::uint32_t count);

  FreeRuns& fast_path_runs_;
  std::size_t unreported_bytes_ = 0;
  std::array<CachedSpan, kSpanClassCount> cached_spans_{};
  MarkStack mark_stack_;
};

class AllocationCacheTable {
 private:
  friend class ScopedAllocationCache;
  friend class ScopedPause;

  Arena arena_;
  SpinLock plain_thread_lock_{LockRank::kWaitQueue};
  // Indexed like `free_runs`. Each cache is created on first use.
  std::array<AllocationCache*, kMaxProcs + 1> caches_{};
};

// Enters the runtime and gives the caller exclusive use of its cache. No ScopedPause overlaps this
// scope, so marking neither starts nor ends during it.
class ScopedAllocationCache {
 public:
  explicit ScopedAllocationCache(AllocationCacheTable& table);
  ScopedAllocationCache(const ScopedAllocationCache&) = delete;
  ScopedAllocationCache& operator=(const ScopedAllocationCache&) = delete;
  ~ScopedAllocationCache();

  AllocationCache& cache() const { return *cache_; }

 private:
  const RuntimeScope scope_{CallKind::kKeepsThread};
  SpinLock* plain_thread_lock_ = nullptr;  // Null on a goroutine.
  AllocationCache* cache_;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_ALLOCATION_CACHE_H_
