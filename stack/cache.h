#ifndef WEFT_STACK_CACHE_H_
#define WEFT_STACK_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/stack/allocator.h"
#include "weft/stack/sanitizer.h"
#include "weft/stack/stack.h"

namespace weft {

// A LIFO cache of free stacks with one limit, for one thread at a time. The most recently used
// stack is the most likely to be in the CPU cache. It never calls malloc.
class StackCache {
 public:
  // As in Go's free lists, a cache releases stacks at 64 and refills to 32.
  static constexpr std::uint32_t kMaxCapacity = 64;

  // The cache holds up to `capacity` stacks, from 2 to kMaxCapacity, and fewer if they are large.
  StackCache(StackAllocator& allocator, std::size_t limit, std::uint32_t capacity = kMaxCapacity);
  StackCache(const StackCache&) = delete;
  StackCache& operator=(const StackCache&) = delete;
  ~StackCache() { Flush(); }

  // Returns an empty Stack and sets errno if allocation fails.
  Stack Take() {
    if (size_ == 0) [[unlikely]] {
      if (!Refill()) return {};
    }
    return TakeCached();
  }

  // The cache must not be empty.
  Stack TakeCached() {
    const Stack stack = stacks_[--size_];
    RenewStack(stack);
    return stack;
  }

  // `stack` must come from a cache with the same allocator and limit. The caller may still be
  // running on it: the cache does not write to it, and keeps it at least until the next call on
  // this cache.
  void Put(Stack stack) {
    if (size_ == capacity_) [[unlikely]] {
      ReleaseToAllocator();
    }
    stacks_[size_++] = stack;
  }

  // Frees every cached stack. The allocator cannot trim cached stacks, so call this before a long
  // idle period.
  void Flush();

  bool empty() const { return size_ == 0; }

 private:
  bool Refill();
  void ReleaseToAllocator();

  std::uint32_t size_ = 0;
  const std::uint32_t capacity_;
  // The refill size doubles, so that a small program touches few stacks.
  std::uint32_t next_refill_size_ = 1;
  const std::size_t limit_;
  StackAllocator& allocator_;
  std::array<Stack, kMaxCapacity> stacks_;
};

}  // namespace weft

#endif  // WEFT_STACK_CACHE_H_
