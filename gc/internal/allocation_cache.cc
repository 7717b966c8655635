#include "weft/gc/internal/allocation_cache.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/write_barrier.h"

namespace weft::internal::heap {
namespace {

// Allocation is reported to the pacer in increments of at least this size.
constexpr std::size_t kMinReportBytes = kPageBytes / 2;

bool IsVerifyEnabled() {
  return (write_barrier.flags.load(std::memory_order_relaxed) & WriteBarrier::kVerify) != 0;
}

void SetColors(Slot first_slot, std::size_t count, Color color) {
  std::memset(&page_map.GetColor(first_slot), std::to_underlying(color), count);
}

// Returns the first slot from `slot` on that is free, or in use if `is_free` is false. If there is
// none, the index of the result is `slot_count`.
Slot FindNextSlot(Slot slot, std::uint32_t slot_count, bool is_free) {
  while (slot.index < slot_count &&
         (RacyLoad(page_map.GetColor(slot)) == Color::kFree) != is_free) {
    ++slot.index;
  }
  return slot;
}

}  // namespace

AllocationCache::Allocation AllocationCache::Allocate(Heap& heap, SlotLayout layout) {
  Allocation allocation;
  if (layout.is_large()) {
    allocation = AllocateLarge(heap, layout);
  } else {
    FreeRun& slow_path_run = cached_spans_[layout.span_class].slow_path_run;
    FreeRun& fast_path_run = fast_path_runs_.by_span_class[layout.span_class];
    FreeRun run =
        std::exchange(fast_path_run.next != fast_path_run.end ? fast_path_run : slow_path_run, {});
    if (run.next == run.end && !RefillRun(heap, layout, run)) return {};
    allocation.slot = std::exchange(run.next, run.next + layout.slot_bytes);
    // The fast path does not store the location tags that verification needs.
    (IsVerifyEnabled() ? slow_path_run : fast_path_run) = run;
  }
  if (unreported_bytes_ >= kMinReportBytes) {
    allocation.reported_bytes = std::exchange(unreported_bytes_, 0);
    heap.pacer.AddAllocatedBytes(allocation.reported_bytes);
  }
  return allocation;
}

AllocationCache::Allocation AllocationCache::AllocateLarge(Heap& heap, SlotLayout layout) {
  const SpanPool::AcquiredSpan acquired = heap.spans.AcquireSpan(layout);
  if (acquired.span == nullptr) return {};
  const FreeRun run = ReserveRun(heap, {acquired.span->first_page, 0}, 1);
  heap.spans.ReturnSpan(*acquired.span, /*is_full=*/true);
  const bool needs_zeroing = !acquired.is_zeroed && layout.kind() != ObjectKind::kNoScan;
  // If VerifyMarks ran before the caller zeroed the slot, it would treat the pointers of the slot's
  // previous object as this object's.
  if (needs_zeroing && IsVerifyEnabled()) std::memset(run.next, 0, layout.slot_bytes);
  return {.slot = run.next, .needs_zeroing = needs_zeroing};
}

bool AllocationCache::RefillRun(Heap& heap, SlotLayout layout, FreeRun& run) {
  CachedSpan& cached = cached_spans_[layout.span_class];
  SpanPool::AcquiredSpan acquired;
  for (;;) {
    if (cached.span != nullptr) {
      const std::uint32_t slot_count = cached.span->slot_count;
      const Slot first_slot = FindNextSlot({cached.span->first_page, cached.next_slot_index},
                                           slot_count, /*is_free=*/true);
      cached.next_slot_index = acquired.is_empty
                                   ? slot_count
                                   : FindNextSlot(first_slot, slot_count, /*is_free=*/false).index;
      if (first_slot.index < slot_count) {
        run = ReserveRun(heap, first_slot, cached.next_slot_index - first_slot.index);
        if (!acquired.is_zeroed && layout.kind() != ObjectKind::kNoScan) {
          std::memset(run.next, 0, run.end - run.next);
        }
        return true;
      }
      heap.spans.ReturnSpan(*cached.span, /*is_full=*/true);
    }
    acquired = heap.spans.AcquireSpan(layout);
    cached = {.span = acquired.span, .next_slot_index = 0, .slow_path_run = {}};
    if (acquired.span == nullptr) return false;
  }
}

FreeRun AllocationCache::ReserveRun(Heap& heap, Slot first_slot, std::uint32_t count) {
  std::atomic_thread_fence(std::memory_order_acquire);  // Pairs with the fence in DestroyObject.
  const SlotLayout layout = page_map.spans[first_slot.page].layout;
  std::byte* const begin = page_map.GetAddress(first_slot);
  const std::size_t bytes = count * layout.slot_bytes;
  SetColors(first_slot, count, heap.spans.black());
  UnpoisonMemory(begin, bytes);
  if (layout.kind() == ObjectKind::kDestructible) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(begin) - page_map.heap_base;
    std::memset(page_map.GetPointerFlags(offset), 0, bytes / sizeof(Word));
  }
  unreported_bytes_ += bytes;
  return {begin, begin + bytes};
}

void AllocationCache::Flush(Heap& heap) {
  std::int64_t allocated_bytes = std::exchange(unreported_bytes_, 0);
  for (std::size_t span_class = 0; span_class < kSpanClassCount; ++span_class) {
    if (cached_spans_[span_class].span == nullptr) continue;
    const CachedSpan cached = std::exchange(cached_spans_[span_class], {});
    for (const FreeRun run :
         {cached.slow_path_run, std::exchange(fast_path_runs_.by_span_class[span_class], {})}) {
      if (run.next == run.end) continue;
      SetColors(page_map.FindSlot(reinterpret_cast<std::uintptr_t>(run.next)),
                (run.end - run.next) / cached.span->layout.slot_bytes, Color::kFree);
      allocated_bytes -= run.end - run.next;
    }
    heap.spans.ReturnSpan(*cached.span, /*is_full=*/false);
  }
  heap.pacer.AddAllocatedBytes(allocated_bytes);
}

ScopedAllocationCache::ScopedAllocationCache(AllocationCacheTable& table)
    ABSL_NO_THREAD_SAFETY_ANALYSIS {
  const bool is_plain_thread = IsPlainThread(scope_.thread());
  if (is_plain_thread) {
    plain_thread_lock_ = &table.plain_thread_lock_;
    plain_thread_lock_->Lock();
  }
  const std::size_t index = is_plain_thread ? kMaxProcs : GetProcessorId(scope_.thread());
  AllocationCache*& cache = table.caches_[index];
  if (cache == nullptr) cache = table.arena_.New<AllocationCache>(free_runs[index]);
  cache_ = cache;
}

ScopedAllocationCache::~ScopedAllocationCache() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (plain_thread_lock_ != nullptr) plain_thread_lock_->Unlock();
}

}  // namespace weft::internal::heap
