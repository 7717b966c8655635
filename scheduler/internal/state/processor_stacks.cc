#include "weft/scheduler/internal/state/processor_stacks.h"

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/stack/allocator.h"
#include "weft/stack/cache.h"
#include "weft/stack/stack.h"

namespace weft::internal {

void ProcessorStacks::Open(StackAllocator& allocator, std::size_t default_limit,
                           std::uint32_t capacity) {
  allocator_ = &allocator;
  default_limit_ = default_limit;
  capacity_ = capacity;
  default_cache_.emplace(allocator, default_limit, capacity);
}

void ProcessorStacks::Close() {
  default_cache_.reset();
  FlushSizedCaches();
}

Stack ProcessorStacks::Take(std::size_t limit) {
  if (const Stack stack = GetCache(limit).Take()) return stack;
  FlushSizedCaches();  // Free stacks of other sizes may occupy the address space.
  return GetCache(limit).Take();
}

void ProcessorStacks::Flush() {
  flush_requested_.store(false, std::memory_order_relaxed);
  default_cache_->Flush();
  FlushSizedCaches();
}

StackCache& ProcessorStacks::GetCache(std::size_t limit) {
  if (limit == default_limit_) return *default_cache_;
  for (SizedCache& sized : sized_caches_) {
    if (sized.limit == limit) return *sized.cache;
  }
  newest_index_ = (newest_index_ + 1) % sized_caches_.size();
  sized_caches_[newest_index_].limit = limit;
  return sized_caches_[newest_index_].cache.emplace(*allocator_, limit, capacity_);
}

void ProcessorStacks::FlushSizedCaches() {
  for (SizedCache& sized : sized_caches_) {
    sized.limit = 0;
    sized.cache.reset();
  }
}

}  // namespace weft::internal
