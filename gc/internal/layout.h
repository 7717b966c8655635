// The layout of the collected heap. It consists of three adjacent arenas, each divided into pages.
// A span is one page of equal-sized slots, or several pages that hold one large object.

#ifndef WEFT_GC_INTERNAL_LAYOUT_H_
#define WEFT_GC_INTERNAL_LAYOUT_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/base/platform.h"

namespace weft::internal::heap {

// How the collector treats an object. Each of the first three kinds has its own arena.
enum class ObjectKind : std::uint8_t {
  kScan,          // May contain Ptrs, and needs no destructor.
  kDestructible,  // May contain Ptrs. The last word of its slot is its Destructor.
  kNoScan,        // Contains no Ptrs, and is never scanned.
  kWeakHandle,    // An address that is cleared when its object dies. It is in kNoScan's arena.
};

using Destructor = void (*)(void* object) noexcept;

inline constexpr std::size_t kObjectKindCount = 4;
inline constexpr std::size_t kArenaCount = 3;
inline constexpr std::size_t kArenaBytes = std::size_t{1} << 36;
// Objects at heap offsets below this are scanned.
inline constexpr std::size_t kScannedBytes = 2 * kArenaBytes;
inline constexpr std::size_t kHeapBytes = kArenaCount * kArenaBytes;

inline constexpr std::size_t kPageBytes = 32 << 10;
inline constexpr std::size_t kPagesPerArena = kArenaBytes / kPageBytes;
inline constexpr std::size_t kMinSlotBytes = 16;
inline constexpr std::size_t kMaxSlotsPerPage = kPageBytes / kMinSlotBytes;

// There are eight size classes up to 128 bytes, and then four for each power of two up to half a
// page. A span class is the combination of an object kind and a size class.
inline constexpr std::size_t kLargeSizeClass = 36;
inline constexpr std::size_t kSizeClassCount = kLargeSizeClass + 1;
inline constexpr std::size_t kSpanClassCount = kObjectKindCount * kSizeClassCount;

constexpr std::size_t GetArenaIndex(ObjectKind kind) {
  return std::min<std::size_t>(std::to_underlying(kind), kArenaCount - 1);
}

// The span class and the size of the slot that holds an object.
struct SlotLayout {
  constexpr ObjectKind kind() const {
    return static_cast<ObjectKind>(span_class / kSizeClassCount);
  }
  constexpr bool is_large() const { return span_class % kSizeClassCount == kLargeSizeClass; }
  constexpr std::size_t page_count() const { return RoundUp(slot_bytes, kPageBytes) / kPageBytes; }

  // Returns the last word of a kDestructible slot. It is null until `object` has been constructed.
  Destructor& GetDestructor(void* object) const {
    return static_cast<Destructor*>(object)[(slot_bytes / sizeof(Destructor)) - 1];
  }

  std::size_t span_class = 0;
  std::size_t slot_bytes = 0;
};

// `alignment` must not exceed kPageBytes.
constexpr SlotLayout ComputeSlotLayout(ObjectKind kind, std::size_t object_bytes,
                                       std::size_t alignment) {
  const std::size_t trailer_bytes = kind == ObjectKind::kDestructible ? sizeof(Destructor) : 0;
  const std::size_t bytes =
      RoundUp(object_bytes + trailer_bytes, std::max(alignment, kMinSlotBytes));
  const std::size_t first_class = std::to_underlying(kind) * kSizeClassCount;
  if (bytes > kPageBytes / 2) return {first_class + kLargeSizeClass, bytes};
  if (bytes <= 128) return {first_class + (bytes / kMinSlotBytes) - 1, bytes};
  const std::size_t bit_width = std::bit_width(bytes - 1);
  const std::size_t class_spacing = std::size_t{1} << (bit_width - 3);
  const std::size_t slot_bytes = RoundUp(bytes, class_spacing);
  return {first_class + (4 * (bit_width - 7)) + (slot_bytes / class_spacing) - 1, slot_bytes};
}

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_LAYOUT_H_
