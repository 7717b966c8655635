// Maps a heap address to its metadata, which is stored in side tables indexed by page.
//
// Every table entry that a lookup reads is mapped, and is zero where the heap has not grown yet. So
// any word that points into the heap can be looked up without a further check: an address in an
// unused page resolves to a free slot.

#ifndef WEFT_GC_INTERNAL_PAGE_MAP_H_
#define WEFT_GC_INTERNAL_PAGE_MAP_H_

#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/sanitizer.h"

namespace weft::internal::heap {

// The state of a slot. kOdd and kEven alternate as black, so starting a cycle makes every object
// white in constant time. Each slot has its own byte, so markers need no read-modify-write: two
// markers that race both scan the object, which is harmless.
enum class Color : std::uint8_t {
  kFree = 0,
  kOdd = 1,
  kEven = 2,
  kFinalizing = 4,  // The object is dead, and its destructor has not finished.
};

// Returns black for white, and white for black.
constexpr Color FlipColor(Color color) { return color == Color::kOdd ? Color::kEven : Color::kOdd; }

// A word of an object of any type, as a scan reads it. Access it only with RacyLoad and RacyStore.
using Word = std::uintptr_t;

// Each page has a Span record, and that of a span's first page describes the span. Only the span's
// current owner writes it, and only the atomic fields change while the span holds objects.
struct alignas(kCacheLineSize) Span {
  std::uint32_t first_page;
  std::uint32_t reciprocal;  // 2^32 / layout.slot_bytes, rounded up; 0 for a large object.
  SlotLayout layout;
  std::uint32_t slot_count;
  Atomic<bool> may_have_roots;  // Set by the first root, and cleared when the span is freed.
  Atomic<bool> has_finalizing;  // As of the last SweepSpan or ProcessSpecials.
  Span* next;                   // The link in a SpanList.
};

struct Slot {
  std::uint32_t page;  // The first page of the slot's span.
  std::uint32_t index;
};

struct PageMap {
  // Reserves address space for the heap and the tables. Failure is fatal.
  static PageMap Reserve();
  // Makes the pages and their table entries writable. Returns false if the kernel refuses.
  [[nodiscard]] bool CommitPages(std::size_t first_page, std::size_t page_count) const;
  // Returns free pages to the kernel. They stay writable, and read as zeros.
  void ReleasePages(std::size_t first_page, std::size_t page_count) const;

  // `address` may be anywhere in the heap.
  WEFT_ALWAYS_INLINE Slot FindSlot(std::uintptr_t address) const {
    const std::uintptr_t offset = address - heap_base;
    const Span& span = spans[offset / kPageBytes];
    return {RacyLoad(span.first_page),
            static_cast<std::uint32_t>(((offset % kPageBytes) * RacyLoad(span.reciprocal)) >> 32)};
  }

  WEFT_ALWAYS_INLINE std::byte* GetAddress(Slot slot) const {
    return reinterpret_cast<std::byte*>(heap_base + (slot.page * kPageBytes) +
                                        (slot.index * spans[slot.page].layout.slot_bytes));
  }
  WEFT_ALWAYS_INLINE Color& GetColor(Slot slot) const {
    return colors[(slot.page * kMaxSlotsPerPage) + slot.index];
  }
  // Returns the number of roots that point into `slot`.
  Atomic<std::uint32_t>& GetRootCount(Slot slot) const {
    return root_counts[(slot.page * kMaxSlotsPerPage) + slot.index];
  }
  // Returns one flag for each word from heap offset `offset`, which must be in the kDestructible
  // arena. A flag is true if its word is a TaggedPointer.
  bool* GetPointerFlags(std::size_t offset) const { return &pointer_flags[offset / sizeof(Word)]; }

  std::uintptr_t heap_base = 0;
  Span* spans = nullptr;
  Color* colors = nullptr;
  Atomic<std::uint32_t>* root_counts = nullptr;
  bool* pointer_flags = nullptr;
};

// Written once, before the first object is allocated.
extern constinit PageMap page_map;

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_PAGE_MAP_H_
