#include "weft/gc/internal/sweep.h"

#include <array>
#include <atomic>
#include <utility>

#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/tagged_pointer.h"

namespace weft::internal::heap {
namespace {

// SweepSpan processes the colors of eight slots in one word.
constexpr Word kLowBitOfEachByte = 0x0101'0101'0101'0101;

constexpr Word BroadcastColor(Color color) { return kLowBitOfEachByte * std::to_underlying(color); }

constexpr std::size_t CountUsedSlots(Word colors) {
  return (((colors | (colors >> 1) | (colors >> 2)) & kLowBitOfEachByte) * kLowBitOfEachByte) >> 56;
}

template <class F>
void ForEachSlotWithColor(const Span& span, Color color, F visit) {
  for (Slot slot{span.first_page, 0}; slot.index < span.slot_count; ++slot.index) {
    if (RacyLoad(page_map.GetColor(slot)) == color) visit(slot, page_map.GetAddress(slot));
  }
}

// Tests for black, because a dead object in another span may already be kFinalizing.
bool IsMarked(std::uintptr_t address, Color white) {
  return address != 0 &&
         RacyLoad(page_map.GetColor(page_map.FindSlot(address))) == FlipColor(white);
}

void ClearDeadPointers(std::byte* object, std::size_t bytes, Color white) {
  const bool* is_pointer =
      page_map.GetPointerFlags(reinterpret_cast<std::uintptr_t>(object) - page_map.heap_base);
  for (std::size_t i = 0; i < bytes / sizeof(TaggedPointer); ++i) {
    if (!is_pointer[i]) continue;
    TaggedPointer& pointer = reinterpret_cast<TaggedPointer*>(object)[i];
    pointer.PrepareForDestructor(/*keep_address=*/IsMarked(pointer.address(), white));
  }
}

}  // namespace

void ProcessSpecials(Span& span, Color white, DestructorQueue& destructors) {
  if (span.layout.kind() == ObjectKind::kWeakHandle) {
    ForEachSlotWithColor(span, FlipColor(white), [&](Slot /*slot*/, std::byte* object) {
      auto& handle = *reinterpret_cast<std::uintptr_t*>(object);
      // A handle that is 0 is not written, because its creator may be initializing it now.
      const std::uintptr_t address = RacyLoad(handle);
      if (address != 0 && !IsMarked(address, white)) RacyStore(handle, std::uintptr_t{0});
    });
    return;
  }
  std::array<Slot, 64> batch;
  std::size_t count = 0;
  ForEachSlotWithColor(span, white, [&](Slot slot, std::byte* object) {
    if (span.layout.GetDestructor(object) == nullptr) return;  // The object's constructor threw.
    ClearDeadPointers(object, span.layout.slot_bytes, white);
    RacyStore(page_map.GetColor(slot), Color::kFinalizing);
    batch[count++] = slot;
    if (count == 1) span.has_finalizing.store(true, std::memory_order_relaxed);
    if (count == batch.size()) destructors.AddObjects({batch.data(), std::exchange(count, 0)});
  });
  if (count != 0) destructors.AddObjects({batch.data(), count});
}

std::size_t SweepSpan(Span& span, Color white) {
  if constexpr (kPoisoningEnabled) {
    ForEachSlotWithColor(span, white, [&](Slot /*slot*/, std::byte* object) {
      PoisonMemory(object, span.layout.slot_bytes);
    });
  }
  auto* const color_words = reinterpret_cast<Word*>(&page_map.GetColor({span.first_page, 0}));
  const std::size_t word_count = RoundUp(span.slot_count, sizeof(Word)) / sizeof(Word);
  const Word keep_mask = ~BroadcastColor(white);
  std::size_t used_slot_count = 0;
  Word remaining_colors = 0;
  for (std::size_t i = 0; i < word_count; ++i) {
    const Word old_colors = RacyLoad(color_words[i]);
    const Word new_colors = old_colors & keep_mask;
    if ((old_colors & BroadcastColor(Color::kFinalizing)) == 0) {
      RacyStore(color_words[i], new_colors);
    } else if (new_colors != old_colors) {
      // A destructor may free a slot in the same word concurrently.
      __atomic_fetch_and(&color_words[i], keep_mask, __ATOMIC_RELAXED);
    }
    used_slot_count += CountUsedSlots(new_colors);
    remaining_colors |= new_colors;
  }
  std::atomic_thread_fence(std::memory_order_acquire);  // Pairs with the fence in DestroyObject.
  span.has_finalizing.store((remaining_colors & BroadcastColor(Color::kFinalizing)) != 0,
                            std::memory_order_relaxed);
  return used_slot_count;
}

}  // namespace weft::internal::heap
