#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_STACKS_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_STACKS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/stack/allocator.h"
#include "weft/stack/cache.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// One processor's free stacks: a cache for the default limit, and caches for the last few other
// limits, which segments and GoOptions::stack_limit use. Only the processor's holder may call a
// method unless its comment says otherwise.
class ProcessorStacks {
 public:
  void Open(StackAllocator& allocator, std::size_t default_limit, std::uint32_t capacity);
  void Close();

  StackCache& default_cache() { return *default_cache_; }

  // Returns an empty stack, with errno set, if there is no memory for one.
  Stack Take(std::size_t limit);

  // Unless `limit` is the default, the caller must not be running on `stack`.
  void Put(Stack stack, std::size_t limit) { GetCache(limit).Put(stack); }

  // Returns every stack to the allocator. The caller must not be running on one of them.
  void Flush();

  // Any thread may call this. The holder flushes when it next runs a goroutine from g0.
  void RequestFlush() { flush_requested_.store(true, std::memory_order_relaxed); }
  bool flush_requested() const { return flush_requested_.load(std::memory_order_relaxed); }

 private:
  struct SizedCache {
    std::size_t limit = 0;
    std::optional<StackCache> cache;
  };

  StackCache& GetCache(std::size_t limit);
  void FlushSizedCaches();

  Atomic<bool> flush_requested_{false};
  std::optional<StackCache> default_cache_;  // Empty while closed.
  StackAllocator* allocator_ = nullptr;
  std::size_t default_limit_ = 0;
  std::uint32_t capacity_ = 0;  // Of each cache.
  std::size_t newest_index_ = 0;
  std::array<SizedCache, 4> sized_caches_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_STACKS_H_
