#include "weft/gc/internal/span_pool.h"

#include <optional>
#include <utility>

#include "weft/base/arena.h"
#include "weft/base/single_writer.h"
#include "weft/gc/internal/sweep.h"

namespace weft::internal::heap {
namespace {

// The number of spans that an allocation sweeps in search of a free slot before the heap grows.
constexpr std::size_t kMaxSweepsPerAllocation = 32;
constexpr std::size_t kArenaGrowthPages = 128;
// This is small because a world stop may have to wait for one release.
constexpr std::size_t kMaxPagesPerRelease = 32;

constexpr bool HasSpecials(ObjectKind kind) {
  return kind == ObjectKind::kDestructible || kind == ObjectKind::kWeakHandle;
}

}  // namespace

// Page 0 is never allocated: a lookup in a free page resolves to it, and the heap's base address is
// in many registers.
SpanPool::SpanPool() { page_allocators_[0].Grow(1, PageAllocator::State::kUsed); }

SpanPool::AcquiredSpan SpanPool::AcquireSpan(SlotLayout layout) {
  const SpinLockHolder holder(lock_);
  const PageAllocator& allocator = page_allocators_[GetArenaIndex(layout.kind())];
  for (std::size_t sweep_count = 0;; ++sweep_count) {
    if (Span* span = lists_[layout.span_class].partial.PopFront()) return {.span = span};
    if (sweep_count == kMaxSweepsPerAllocation + layout.page_count()) break;
    // Free slots in the same span class are preferred, but only for one sweep if there are idle
    // pages, because a page that was just freed is warm.
    const bool has_idle_pages = allocator.idle_page_count() >= layout.page_count();
    if (has_idle_pages && sweep_count > 0) break;
    if (!SweepSpanOfClass(layout.span_class) && (has_idle_pages || !SweepSpanOfAnyClass())) break;
  }
  return AllocateSpan(layout);
}

void SpanPool::ReturnSpan(Span& span, bool is_full) {
  const SpinLockHolder holder(lock_);
  SpanClassLists& lists = lists_[span.layout.span_class];
  (is_full ? lists.full : lists.partial).PushFront(span);
}

SpanPool::AcquiredSpan SpanPool::AllocateSpan(SlotLayout layout) {
  if (used_pages() + layout.page_count() > page_limit()) return {};
  PageAllocator& allocator = page_allocators_[GetArenaIndex(layout.kind())];
  const std::size_t arena_first_page = GetArenaIndex(layout.kind()) * kPagesPerArena;
  std::optional<PageRange> range = allocator.FindFreeRange(layout.page_count());
  if (!range) {
    const std::size_t growth_pages = RoundUp(layout.page_count(), kArenaGrowthPages);
    if (allocator.page_count() + growth_pages > kPagesPerArena ||
        !page_map.CommitPages(arena_first_page + allocator.page_count(), growth_pages)) {
      AddSingleWriter(growth_failure_count_);
      return {};
    }
    allocator.Grow(growth_pages, PageAllocator::State::kReleased);
    range = allocator.FindFreeRange(layout.page_count());
  }
  // If the kernel's pages are larger than the heap's, ReleasePages may have skipped part of a
  // range.
  const bool is_zeroed = allocator.AllocateRange(*range) && GetPageSize() <= kPageBytes;
  AddSingleWriter(used_pages_, range->count);
  ++span_count_by_kind_[std::to_underlying(layout.kind())];

  const auto first_page = static_cast<std::uint32_t>(arena_first_page + range->first);
  Span& span = page_map.spans[first_page];
  span.layout = layout;
  span.slot_count = layout.is_large() ? 1 : kPageBytes / layout.slot_bytes;
  span.reciprocal = layout.is_large() ? 0 : (UINT32_MAX / layout.slot_bytes) + 1;
  for (std::size_t i = 0; i < range->count; ++i) {
    page_map.spans[first_page + i].first_page = first_page;
  }
  return {.span = &span, .is_empty = true, .is_zeroed = is_zeroed};
}

void SpanPool::FreeSpan(Span& span) {
  const std::size_t first_page = span.first_page;
  const PageRange range{first_page % kPagesPerArena, span.layout.page_count()};
  page_allocators_[first_page / kPagesPerArena].FreeRange(range, PageAllocator::State::kWarm);
  AddSingleWriter(used_pages_, -range.count);
  --span_count_by_kind_[std::to_underlying(span.layout.kind())];
  span.may_have_roots.store(false, std::memory_order_relaxed);
  span.reciprocal = 0;
  for (std::size_t i = 0; i < range.count; ++i) page_map.spans[first_page + i].first_page = 0;
}

void SpanPool::StartSweep() {
  const SpinLockHolder holder(lock_);
  for (std::size_t span_class = 0; span_class < kSpanClassCount; ++span_class) {
    SpanClassLists& lists = lists_[span_class];
    SpanList& destination =
        HasSpecials(SlotLayout{span_class}.kind()) ? pending_specials_ : lists.unswept;
    destination.Append(lists.partial);
    destination.Append(lists.full);
  }
  for (std::size_t kind = 0; kind < kObjectKindCount; ++kind) {
    AddSingleWriter(unswept_count_, span_count_by_kind_[kind]);
    if (HasSpecials(static_cast<ObjectKind>(kind))) {
      AddSingleWriter(pending_specials_count_, span_count_by_kind_[kind]);
    }
  }
}

bool SpanPool::ProcessSpecialsOfOneSpan(DestructorQueue& destructors) {
  const SpinLockHolder holder(lock_);
  Span* span = pending_specials_.PopFront();
  if (span == nullptr) return false;
  lock_.Unlock();
  ProcessSpecials(*span, FlipColor(black_), destructors);
  lock_.Lock();
  lists_[span->layout.span_class].unswept.PushFront(*span);
  AddSingleWriter(pending_specials_count_, -1);
  return true;
}

bool SpanPool::SweepOneSpan() {
  const SpinLockHolder holder(lock_);
  return SweepSpanOfAnyClass();
}

bool SpanPool::SweepSpanOfAnyClass() {
  if (is_sweep_done() || has_pending_specials()) return false;
  for (std::size_t i = 0; i < kSpanClassCount; ++i) {
    if (SweepSpanOfClass(next_class_to_sweep_)) return true;
    next_class_to_sweep_ = (next_class_to_sweep_ + 1) % kSpanClassCount;
  }
  return false;
}

bool SpanPool::SweepSpanOfClass(std::size_t span_class) {
  SpanClassLists& lists = lists_[span_class];
  Span* span = has_pending_specials() ? nullptr : lists.unswept.PopFront();
  if (span == nullptr) return false;
  lock_.Unlock();
  const std::size_t used_slot_count = SweepSpan(*span, FlipColor(black_));
  lock_.Lock();
  if (used_slot_count == 0) {
    FreeSpan(*span);
  } else {
    (used_slot_count == span->slot_count ? lists.full : lists.partial).PushFront(*span);
  }
  AddSingleWriter(unswept_count_, -1);
  return true;
}

std::size_t SpanPool::ReleaseColdRange(std::size_t arena, std::size_t start_page) {
  const SpinLockHolder holder(lock_);
  const PageRange range = page_allocators_[arena].FindColdRange(start_page, kMaxPagesPerRelease);
  if (range.count == 0) return 0;
  page_allocators_[arena].AllocateRange(range);
  lock_.Unlock();
  page_map.ReleasePages((arena * kPagesPerArena) + range.first, range.count);
  lock_.Lock();
  page_allocators_[arena].FreeRange(range, PageAllocator::State::kReleased);
  return range.first + range.count;
}

void SpanPool::AgeFreePages() {
  const SpinLockHolder holder(lock_);
  for (PageAllocator& allocator : page_allocators_) allocator.AgeFreePages();
}

std::size_t SpanPool::GetIdlePageCount() {
  const SpinLockHolder holder(lock_);
  std::size_t count = 0;
  for (const PageAllocator& allocator : page_allocators_) count += allocator.idle_page_count();
  return count;
}

std::size_t SpanPool::GetArenaPageCount(std::size_t arena) {
  const SpinLockHolder holder(lock_);
  return page_allocators_[arena].page_count();
}

}  // namespace weft::internal::heap
