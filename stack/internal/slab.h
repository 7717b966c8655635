// One mapping that is divided into stacks of one size:
//
//   low   | guard | stack n-1 | ... | guard | stack 1 | guard | stack 0 | Slab |   high
//
// No metadata is stored in a stack, so a free stack needs no resident page, and freeing a stack
// touches none.
//
// A core file has all of a mapping or none of it, and gdb stops saving a mapping at its first guard
// region. So a slab can be *split*: its guards and cold slots are excluded from core files, which
// makes each other stack a mapping of its own.
#ifndef WEFT_STACK_INTERNAL_SLAB_H_
#define WEFT_STACK_INTERNAL_SLAB_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/intrusive_list.h"
#include "weft/base/platform.h"
#include "weft/stack/internal/guard_cache.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// With this many slots, a Slab still fits in the smallest page.
inline constexpr std::uint32_t kMaxSlabSlots = GuardCache::kMaxGroupSize;

// A bitmap of slot indexes.
class SlotSet {
 public:
  bool empty() const { return size_ == 0; }
  std::uint32_t size() const { return size_; }
  bool contains(std::uint32_t slot) const { return ((words_[slot / 64] >> slot % 64) & 1) != 0; }

  // `slot` must not be in the set.
  void Insert(std::uint32_t slot) {
    words_[slot / 64] |= std::uint64_t{1} << slot % 64;
    ++size_;
  }
  // The sets must be disjoint.
  void Merge(const SlotSet& other) {
    for (std::size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
    size_ += other.size_;
  }
  // The set must not be empty.
  std::uint32_t PopLowest() {
    std::uint32_t index = 0;
    while (words_[index] == 0) ++index;
    const std::uint32_t bit = std::countr_zero(words_[index]);
    words_[index] &= words_[index] - 1;
    --size_;
    return (index * 64) + bit;
  }

 private:
  std::array<std::uint64_t, kMaxSlabSlots / 64> words_{};
  std::uint32_t size_ = 0;
};

class Slab {
 public:
  // Creates a slab in which every slot is cold. On failure, returns null and sets errno.
  static Slab* Map(std::uint32_t size_class, std::size_t limit, std::uint32_t slot_count);
  void Unmap();

  // Returns the address space that a stack of `limit` bytes occupies, including its guard.
  static std::size_t GetStride(std::size_t limit);

  static Slab& FromStack(const Stack& stack) {
    std::byte* end = stack.top + GetTopOffset(stack.tag);
    const std::size_t stride = end - stack.bottom() + kStackGuardSize;
    return *reinterpret_cast<Slab*>(end + (stack.tag * stride));
  }

  Stack GetStack(std::uint32_t slot) {
    const std::uint32_t offset = GetTopOffset(slot);
    return {.top = GetSlotEnd(slot) - offset,
            .size = static_cast<std::uint32_t>(stride_ - kStackGuardSize - offset),
            .tag = slot};
  }

  GuardCache::Group& guards() { return guards_; }
  std::uint32_t size_class() const { return size_class_; }
  std::uint32_t slot_count() const { return slot_count_; }
  std::size_t reserved_bytes() const;
  std::span<std::byte> GetMapping() { return {GetSlotEnd(slot_count_), reserved_bytes()}; }
  std::size_t MeasureResidentBytes();

  // The two steps of splitting. The caller owns `slots`, which are cold.
  void ExcludeSlotsFromCoreDump(const SlotSet& slots);
  void ExcludeGuardsFromCoreDump();

  // The caller holds the allocator's lock.
  std::uint32_t CountFreeSlots() const {
    return dirty_slots.size() + trimmed_slots.size() + cold_slots.size();
  }

  // It is set once, before any cold slot is excluded. The allocator's lock orders that before the
  // slot's next allocation, so accesses are relaxed.
  std::atomic<bool> is_split{false};

  // Releases all pages except the top one of each of `slots`.
  void ReleaseLowerPages(SlotSet slots);
  // Releases the pages of `slots`, and the page tables of long runs of slots that are in `slots` or
  // in `already_cold`. The caller owns both sets. Their guards may be removed.
  void ReleaseSlots(const SlotSet& slots, const SlotSet& already_cold);

  // The allocator's lock guards the remaining public fields. A slot that is in none of the sets is
  // in use or being trimmed.
  SlotSet dirty_slots;    // Freed since the last trim. They are guarded, and dirty to any depth.
  SlotSet trimmed_slots;  // Free at the last trim. They are guarded, and have at most one page.
  SlotSet cold_slots;     // They have no pages, and possibly no guard.
  IntrusiveListNode<Slab> all_slabs_node{};
  IntrusiveListNode<Slab> warm_slabs_node{};
  IntrusiveListNode<Slab> cold_slabs_node{};
  // The number of threads that use this slab without holding the lock or one of its slots.
  std::uint32_t pin_count = 0;
  bool was_in_use_at_trim = false;

 private:
  // Page-aligned stack tops would compete for the same few cache sets. With this many different
  // offsets, 2.5 KiB of frames still fit in the first page.
  static constexpr std::uint32_t kTopOffsetCount = 25;
  // The offsets of adjacent slots differ by 7 cache lines, about the live size of a parked stack.
  static std::uint32_t GetTopOffset(std::uint32_t slot) {
    return slot * 7 % kTopOffsetCount * kCacheLineSize;
  }

  Slab(std::uint32_t size_class, std::size_t stride, std::uint32_t slot_count);

  std::byte* GetSlotEnd(std::uint32_t slot) {
    return reinterpret_cast<std::byte*>(this) - (slot * stride_);
  }

  const std::size_t stride_;
  const std::uint32_t slot_count_;
  const std::uint32_t size_class_;
  GuardCache::Group guards_;
};

}  // namespace weft::internal

#endif  // WEFT_STACK_INTERNAL_SLAB_H_
