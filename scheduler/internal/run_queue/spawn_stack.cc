#include "weft/scheduler/internal/run_queue/spawn_stack.h"

#include <algorithm>
#include <cstdint>

#include "weft/base/arena.h"
#include "weft/base/single_writer.h"

namespace weft::internal {
namespace {

constexpr std::uint32_t kMinCapacity = 2048;

}  // namespace

SpawnStack::~SpawnStack() {
  if (entries_ != nullptr) UnmapPages(entries_, capacity_ * sizeof(SpawnEntry));
}

SpawnEntry SpawnStack::PopOldest() {
  const SpawnEntry entry = PeekOldest();
  if (GetDistance(floor(), AddSingleWriter(bottom_)) > 0) ActivateAll();
  return entry;
}

void SpawnStack::Grow() {
  const std::uint32_t old_capacity = capacity_;
  SetCapacity(std::max(2 * old_capacity, kMinCapacity));
  for (std::uint32_t index = bottom(); index != top(); ++index) {
    GetSlot(index) = entries_[index & (old_capacity - 1)];
  }
}

void SpawnStack::Reset() {
  ActivateAll();
  if (capacity_ > kMinCapacity) SetCapacity(kMinCapacity);
}

void SpawnStack::SetCapacity(std::uint32_t capacity) {
  entries_ = static_cast<SpawnEntry*>(
      RemapPages(entries_, capacity_ * sizeof(SpawnEntry), capacity * sizeof(SpawnEntry)));
  capacity_ = capacity;
}

}  // namespace weft::internal
