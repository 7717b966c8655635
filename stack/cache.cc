#include "weft/stack/cache.h"

#include <algorithm>
#include <span>

namespace weft {
namespace {

// Fewer large stacks are cached, since each may be dirty up to its limit.
constexpr std::size_t kMaxCachedBytes = 64 << 20;

}  // namespace

StackCache::StackCache(StackAllocator& allocator, std::size_t limit, std::uint32_t capacity)
    : capacity_(std::clamp<std::size_t>(
          std::min<std::size_t>(kMaxCachedBytes / std::max(limit, kMinStackLimit), capacity), 2,
          kMaxCapacity)),
      limit_(limit),
      allocator_(allocator) {}

void StackCache::Flush() {
  if (size_ != 0) allocator_.Free(std::span(stacks_).first(size_));
  size_ = 0;
  next_refill_size_ = 1;
}

bool StackCache::Refill() {
  size_ = allocator_.Allocate(limit_, std::span(stacks_).first(next_refill_size_));
  // An allocator returns its most recently used stacks first, and Take starts from the back.
  std::reverse(stacks_.begin(), stacks_.begin() + size_);
  next_refill_size_ = std::min(2 * next_refill_size_, capacity_ / 2);
  return size_ != 0;
}

void StackCache::ReleaseToAllocator() {
  const std::uint32_t release_count = capacity_ / 2;
  allocator_.Free(std::span(stacks_).first(release_count));
  std::copy(stacks_.begin() + release_count, stacks_.begin() + size_, stacks_.begin());
  size_ -= release_count;
}

}  // namespace weft
