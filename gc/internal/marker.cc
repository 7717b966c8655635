#include "weft/gc/internal/marker.h"

#include <algorithm>

#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/tagged_pointer.h"

namespace weft::internal::heap {
namespace {

// A large object is scanned in chunks (Go's oblets), so that markers can share it and can stop
// between two chunks.
constexpr std::size_t kMaxChunkBytes = 2 << 10;
constexpr std::size_t kPopBatchSize = 64;

}  // namespace

std::size_t Marker::PushOverflow() {
  const std::size_t half_size = stack_.size() / 2;
  gray_set_.PushBatch({stack_.data(), half_size}, /*marked_bytes=*/0);
  std::copy(stack_.begin() + half_size, stack_.end(), stack_.begin());
  return half_size;
}

// The collector's inner loop. Its state is in local variables, which color stores cannot alias.
template <bool kDrain>
void Marker::RunMarkLoop(const Word* begin, const Word* end, std::size_t work_budget) {
  const PageMap map = page_map;
  const Color black = black_;
  const Color white = FlipColor(black);
  GrayObject* const stack = stack_.data();
  std::size_t stack_size = stack_size_;
  std::size_t marked_bytes = marked_bytes_;
  std::size_t scan_work = scan_work_ + ((end - begin) * sizeof(Word));
  for (;;) {
    // Words are pushed in reverse, so that the first member's target is scanned first. It is the
    // most likely to be nearby in memory.
    while (end != begin) {
      const std::uintptr_t address = RacyLoad(*--end) & TaggedPointer::kAddressMask;
      if (address - map.heap_base >= kHeapBytes) continue;
      const Slot slot = map.FindSlot(address);
      Color& color = map.GetColor(slot);
      if (RacyLoad(color) != white) continue;
      RacyStore(color, black);
      const std::size_t bytes = map.spans[slot.page].layout.slot_bytes;
      const std::size_t offset = (slot.page * kPageBytes) + (slot.index * bytes);
      marked_bytes += bytes;
      if (offset >= kScannedBytes) continue;
      __builtin_prefetch(reinterpret_cast<const void*>(map.heap_base + offset));
      if (stack_size == stack_.size()) [[unlikely]] {
        stack_size = PushOverflow();
      }
      stack[stack_size++] = {offset, bytes};
    }
    if (!kDrain || scan_work >= work_budget) break;
    if (stack_size == 0) [[unlikely]] {
      stack_size = gray_set_.PopBatch({stack, kPopBatchSize});
      if (stack_size == 0) break;
    }
    GrayObject object = stack[--stack_size];
    if (object.bytes > kMaxChunkBytes) [[unlikely]] {
      stack[stack_size++] = {object.offset + kMaxChunkBytes, object.bytes - kMaxChunkBytes};
      object.bytes = kMaxChunkBytes;
    }
    begin = reinterpret_cast<const Word*>(map.heap_base + object.offset);
    end = begin + (object.bytes / sizeof(Word));
    scan_work += object.bytes;
  }
  stack_size_ = stack_size;
  marked_bytes_ = marked_bytes;
  scan_work_ = scan_work;
}

void Marker::ScanWords(std::span<const Word> words) {
  RunMarkLoop</*kDrain=*/false>(words.data(), words.data() + words.size(), /*work_budget=*/0);
}

void Marker::Drain(std::size_t work_budget) {
  RunMarkLoop</*kDrain=*/true>(nullptr, nullptr, work_budget);
}

void Marker::ScanRoots(const Span& span) {
  if (span.may_have_roots.load()) {  // Pairs with IncrementRootCount.
    for (Slot slot{span.first_page, 0}; slot.index < span.slot_count; ++slot.index) {
      // The acquire pairs with DecrementRootCount.
      if (page_map.GetRootCount(slot).load(std::memory_order_acquire) == 0) continue;
      const Word address = reinterpret_cast<Word>(page_map.GetAddress(slot));
      ScanWords({&address, 1});
    }
    scan_work_ += span.slot_count;
  }
  if (span.has_finalizing.load(std::memory_order_relaxed)) {
    for (Slot slot{span.first_page, 0}; slot.index < span.slot_count; ++slot.index) {
      if (RacyLoad(page_map.GetColor(slot)) != Color::kFinalizing) continue;
      if (stack_size_ == stack_.size()) stack_size_ = PushOverflow();
      stack_[stack_size_++] = {
          reinterpret_cast<std::uintptr_t>(page_map.GetAddress(slot)) - page_map.heap_base,
          span.layout.slot_bytes};
    }
  }
}

}  // namespace weft::internal::heap
