#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_REMOVE_IF_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_REMOVE_IF_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

// Called under the lock of a run queue.
using GoroutinePredicate = absl::FunctionRef<bool(const Goroutine&)>;

// Moves the goroutines that `predicate` accepts from a policy's queue of length `size` to
// `removed`, and returns their number. The others keep their order if the queue is FIFO.
template <class Queue>
std::uint32_t RemoveFromQueueIf(Queue& queue, std::uint32_t size, GoroutinePredicate predicate,
                                WakeList& removed) {
  WakeList kept;
  for (std::uint32_t i = 0; i < size; ++i) {
    auto& goroutine = static_cast<Goroutine&>(*queue.Pop());
    (predicate(goroutine) ? removed : kept).PushBack(goroutine);
  }
  const std::uint32_t removed_count = size - kept.size();
  while (Sleeper* goroutine = kept.PopFront()) queue.Push(goroutine);
  return removed_count;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_REMOVE_IF_H_
