#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_STACKS_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_STACKS_H_

#include <cstddef>
#include <optional>

#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/stack/overflow.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// The stack segments of a plain thread, which has no processor's cache and may have no runtime.
class ThreadStacks {
 public:
  // Returns the calling thread's instance.
  static ThreadStacks& Get();

  // Returns the calling thread's innermost segment, or null. It is async-signal-safe.
  static const LinkedSegment* segment();

  // Sets the calling thread's innermost segment, and returns the previous one.
  static const LinkedSegment* ExchangeSegment(const LinkedSegment* segment);

  ThreadStacks(const ThreadStacks&) = delete;
  ThreadStacks& operator=(const ThreadStacks&) = delete;

  const Stack& innermost() const { return segment() == nullptr ? original_ : segment()->stack; }

  // Returns an armed stack, or an empty one with errno set.
  Stack Take(std::size_t limit);

  // Caches `stack`, in place of any stack that is already cached.
  void Put(Stack stack, std::size_t limit);

 private:
  ThreadStacks();
  ~ThreadStacks() { FreeCached(); }

  void FreeCached();

  Stack original_;
  Stack cached_;
  std::size_t cached_limit_ = 0;
  std::optional<SignalStack> signal_stack_;  // An overflow is reported on it.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_STACKS_H_
