#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_QUEUE_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_QUEUE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/single_writer.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {

// One processor's goroutines of one level: the policy's queue, and a slot in front of it.
//
// The order across this queue and the global queue is FIFO, in batches. A *round* covers the
// goroutines that were here before any of those in the global queue arrived. When it ends, the
// later arrivals move behind the global queue, or stay ahead of it if both fit here.
//
// The LocalQueue's lock guards it. Any thread may call the first group of methods, as hints.
class LevelQueue {
 public:
  std::uint32_t push_count() const { return push_count_.load(std::memory_order_relaxed); }
  std::uint32_t pop_count() const { return pop_count_.load(std::memory_order_relaxed); }
  // The length of the policy's queue.
  std::uint32_t length() const { return CountPopsUntil(push_count()); }
  bool has_front() const { return front_.load(std::memory_order_relaxed) != nullptr; }
  bool empty() const { return length() == 0 && !has_front(); }
  // Returns how many pops remain until as many have happened as `pushes`, a value of push_count().
  std::uint32_t CountPopsUntil(std::uint32_t pushes) const {
    return std::max(static_cast<std::int32_t>(pushes - pop_count()), 0);
  }

  bool has_queued() const { return push_count() != pop_count(); }

  // If the policy's queue is full, about half of it moves to `global_queue`.
  WEFT_INLINE_IF_OPTIMIZED void Push(Goroutine& goroutine, Level level, GlobalQueue& global_queue) {
    if (push_count() - pop_count() == Policy::kLocalCapacity) [[unlikely]] {
      PushOverflow(goroutine, level, global_queue);
      return;
    }
    tasks_.Push(&goroutine);
    AddSingleWriter(push_count_);
  }

  // These three require has_queued().
  WEFT_INLINE_IF_OPTIMIZED Goroutine* Pop() {
    AddSingleWriter(pop_count_);
    return static_cast<Goroutine*>(tasks_.Pop());
  }
  WEFT_INLINE_IF_OPTIMIZED Goroutine* Rotate(Goroutine& yielder) {
    Task* const next = tasks_.Pop();
    tasks_.Push(&yielder);
    AddSingleWriter(push_count_);  // First, so that the queue never appears empty.
    AddSingleWriter(pop_count_);
    return static_cast<Goroutine*>(next);
  }
  Goroutine* Steal() {
    AddSingleWriter(pop_count_);
    return static_cast<Goroutine*>(Policy::Steal(tasks_));
  }

  WEFT_INLINE_IF_OPTIMIZED void Prefetch() const { Prefetch(tasks_); }

  Goroutine* ExchangeFront(Goroutine* goroutine) {
    Goroutine* const previous = front_.load(std::memory_order_relaxed);
    front_.store(goroutine, std::memory_order_relaxed);
    return previous;
  }

  // If the round has ended, starts the next with goroutines from `global_queue`. Returns how many
  // pops remain in the round, or nothing if no goroutine waits for it to end.
  std::optional<std::uint32_t> AdvanceRound(Level level, GlobalQueue& global_queue);

  void RemoveIf(GoroutinePredicate predicate, WakeList& removed);

 private:
  template <class Queue>
  WEFT_INLINE_IF_OPTIMIZED void Prefetch(const Queue& tasks) const {
    if constexpr (requires { tasks.Peek(kPrefetchDistance); }) {
      if (push_count() - pop_count() <= kPrefetchDistance) return;
      static_cast<const Goroutine*>(tasks.Peek(kPrefetchDistance))->PrefetchForRun();
      static_cast<const Goroutine*>(tasks.Peek(kPrefetchDistance / 2))->PrefetchFrames();
    }
  }
  void PushOverflow(Goroutine& goroutine, Level level, GlobalQueue& global_queue);
  void Spill(Level level, GlobalQueue& global_queue);
  void Refill(Level level, GlobalQueue& global_queue);

  Atomic<std::uint32_t> push_count_{0};
  Atomic<std::uint32_t> pop_count_{0};
  Atomic<Goroutine*> front_{nullptr};
  std::uint32_t round_end_ = 0;  // The value of `pop_count_` at which the round ends.
  std::uint32_t refill_count_ = 0;
  Policy::Local tasks_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_QUEUE_H_
