#include "weft/stack/internal/slab.h"

#include <new>

#include "weft/base/arena.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/sanitizer.h"

namespace weft::internal {

static_assert(sizeof(Slab) <= 4096, "a Slab must fit in the smallest page");

Slab::Slab(std::uint32_t size_class, std::size_t stride, std::uint32_t slot_count)
    : stride_(stride),
      slot_count_(slot_count),
      size_class_(size_class),
      guards_{.first_bottom = GetStack(0).bottom(), .stride = stride, .size = slot_count} {
  for (std::uint32_t slot = 0; slot < slot_count; ++slot) cold_slots.Insert(slot);
}

std::size_t Slab::GetStride(std::size_t limit) {
  return kStackGuardSize +
         RoundUpToPage(GetPaddedStackSize(limit) + (kTopOffsetCount * kCacheLineSize));
}

Slab* Slab::Map(std::uint32_t size_class, std::size_t limit, std::uint32_t slot_count) {
  const std::size_t stride = GetStride(limit);
  std::byte* mapping = ReserveAddressSpace((slot_count * stride) + GetPageSize());
  if (mapping == nullptr) return nullptr;
  return new (mapping + (slot_count * stride)) Slab(size_class, stride, slot_count);
}

void Slab::Unmap() {
  for (std::uint32_t slot = 0; slot < slot_count_; ++slot) {
    if (!cold_slots.contains(slot)) UnpoisonStack(GetStack(slot));
  }
  ReleaseAddressSpace(GetSlotEnd(slot_count_), GetSlotEnd(slot_count_) + reserved_bytes());
}

std::size_t Slab::reserved_bytes() const { return (slot_count_ * stride_) + GetPageSize(); }

std::size_t Slab::MeasureResidentBytes() {
  ResidencyReader reader;
  std::size_t bytes = 0;
  for (std::uint32_t slot = slot_count_; slot-- > 0;) {
    bytes += reader.Read(GetStack(slot).bottom(), GetSlotEnd(slot), GetSlotEnd(0)).bytes;
  }
  return bytes;
}

void Slab::ExcludeSlotsFromCoreDump(const SlotSet& slots) {
  AdviceBatch batch(Advice::kExcludeFromCoreDump);
  // This object's page separates the first stack from the guard of any slab above.
  batch.Add(GetSlotEnd(0), GetSlotEnd(0) + GetPageSize());
  for (std::uint32_t first = 0, last = 0; first < slot_count_; first = ++last) {
    while (last < slot_count_ && slots.contains(last)) ++last;
    batch.Add(GetSlotEnd(last), GetSlotEnd(first));
  }
  batch.Submit();
}

void Slab::ExcludeGuardsFromCoreDump() {
  // Each call holds the kernel's lock on the address space, so they are not batched.
  for (std::uint32_t slot = 0; slot < slot_count_; ++slot) {
    AdvisePages(Advice::kExcludeFromCoreDump, GetSlotEnd(slot + 1), GetStack(slot).bottom());
  }
}

void Slab::ReleaseLowerPages(SlotSet slots) {
  AdviceBatch batch(Advice::kRelease);
  while (!slots.empty()) {
    const std::uint32_t slot = slots.PopLowest();
    batch.Add(GetStack(slot).bottom(), GetSlotEnd(slot) - GetPageSize());
  }
  batch.Submit();
}

void Slab::ReleaseSlots(const SlotSet& slots, const SlotSet& already_cold) {
  // A run of this many bytes contains the whole range of at least one page table.
  const std::size_t min_remap_bytes = 2 * GetPageSize() * (GetPageSize() / sizeof(void*));
  AdviceBatch batch(Advice::kRelease);
  for (std::uint32_t first = 0, last = 0; first < slot_count_; first = ++last) {
    bool has_pages = false;
    for (; last < slot_count_ && (slots.contains(last) || already_cold.contains(last)); ++last) {
      has_pages |= slots.contains(last);
    }
    if (!has_pages) continue;
    if ((last - first) * stride_ < min_remap_bytes ||
        !RemapAddressSpace(GetSlotEnd(last), GetSlotEnd(first))) {
      batch.Add(GetSlotEnd(last), GetSlotEnd(first));
    }
    if (is_split.load(std::memory_order_relaxed)) {
      AdvisePages(Advice::kExcludeFromCoreDump, GetSlotEnd(last), GetSlotEnd(first));
    }
  }
  batch.Submit();
}

}  // namespace weft::internal
