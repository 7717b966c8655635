#include "weft/gc/internal/gray_set.h"

#include <algorithm>
#include <utility>

#include "weft/gc/internal/write_barrier.h"

namespace weft::internal::heap {

void GraySet::EnableBarrier(Color white) {
  {
    const SpinLockHolder holder(lock_);
    white_ = white;
    marked_bytes_ = 0;
    write_barrier.flags.fetch_or(std::to_underlying(white));
  }
  HeavyFence();  // Pairs with the CompilerFence in TaggedPointer; see write_barrier.h.
}

std::optional<std::size_t> GraySet::TryDisableBarrier() {
  const SpinLockHolder holder(lock_);
  if (!objects_.empty()) return std::nullopt;
  white_.reset();
  write_barrier.flags.fetch_and(~WriteBarrier::kWhiteMask);
  objects_.Trim();
  return marked_bytes_;
}

void GraySet::Shade(Slot slot) {
  const SpinLockHolder holder(lock_);
  Color& color = page_map.GetColor(slot);
  if (RacyLoad(color) != white_) return;
  RacyStore(color, FlipColor(*white_));
  const GrayObject object{
      reinterpret_cast<std::uintptr_t>(page_map.GetAddress(slot)) - page_map.heap_base,
      page_map.spans[slot.page].layout.slot_bytes};
  marked_bytes_ += object.bytes;
  if (object.offset >= kScannedBytes) return;
  objects_.push_back(object);
  empty_.store(false, std::memory_order_relaxed);
}

std::size_t GraySet::PopBatch(std::span<GrayObject> batch) {
  const SpinLockHolder holder(lock_);
  const std::size_t count = std::min(batch.size(), (objects_.size() + 1) / 2);
  std::copy(objects_.end() - count, objects_.end(), batch.begin());
  objects_.truncate(objects_.size() - count);
  empty_.store(objects_.empty(), std::memory_order_relaxed);
  return count;
}

void GraySet::PushBatch(std::span<const GrayObject> batch, std::size_t marked_bytes) {
  const SpinLockHolder holder(lock_);
  for (const GrayObject& object : batch) objects_.push_back(object);
  marked_bytes_ += marked_bytes;
  empty_.store(objects_.empty(), std::memory_order_relaxed);
}

}  // namespace weft::internal::heap
