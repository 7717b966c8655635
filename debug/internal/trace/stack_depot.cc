#include "weft/debug/internal/trace/stack_depot.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "weft/base/arena.h"

namespace weft::internal {

StackDepot::StackDepot() : entries_(static_cast<Entry*>(MapPages(kEntryCount * sizeof(Entry)))) {}

StackDepot::~StackDepot() { UnmapPages(entries_, kEntryCount * sizeof(Entry)); }

std::uint32_t StackDepot::Intern(std::span<const std::uintptr_t> stack) {
  stack = stack.first(std::min(stack.size(), kMaxFrameCount));
  const std::uint64_t hash =
      std::max<std::uint64_t>(absl::HashOf(absl::MakeConstSpan(stack.data(), stack.size())), 1);
  for (std::uint32_t probe = 0; probe < kMaxProbeCount; ++probe) {
    const std::uint32_t index = (hash + probe) % kEntryCount;
    Entry& entry = entries_[index];
    std::uint64_t entry_hash = entry.hash.load(std::memory_order_relaxed);
    if (entry_hash == 0 &&
        entry.hash.compare_exchange_strong(entry_hash, hash, std::memory_order_relaxed)) {
      std::ranges::copy(stack, entry.frames.begin());
      entry.frame_count.store(stack.size(), std::memory_order_release);
      return index + 1;
    }
    if (entry_hash == hash) return index + 1;
  }
  return 0;
}

std::span<const std::uintptr_t> StackDepot::GetStack(std::uint32_t id) const {
  if (id == 0) return {};
  const Entry& entry = entries_[id - 1];
  return std::span(entry.frames).first(entry.frame_count.load(std::memory_order_acquire));
}

}  // namespace weft::internal
