#ifndef WEFT_SCHEDULER_INTERNAL_TIMER_TIMER_HEAP_H_
#define WEFT_SCHEDULER_INTERNAL_TIMER_TIMER_HEAP_H_

#include <atomic>
#include <cstddef>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/lock_rank.h"
#include "weft/base/page_vector.h"
#include "weft/base/random.h"
#include "weft/scheduler/internal/task/timer_entry.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

// One processor's timers. Any thread that is inside the runtime may use it, and passes its own
// ThreadState::bias as `bias`.
class TimerHeap {
 public:
  // Returns a lower bound on the next expiry time. Removing a timer does not raise it, so a timeout
  // that is repeatedly started and stopped does not keep interrupting the blocking poller.
  Nanos earliest() const { return earliest_.load(std::memory_order_relaxed); }
  std::size_t size() const { return size_.load(std::memory_order_relaxed); }

  // Returns whether adding `timer` lowered earliest().
  bool Add(BiasOwner* bias, TimerEntry& timer, Nanos expiry_time);

  // Removes `timer` from whichever heap contains it. Returns false if none does.
  static bool Remove(BiasOwner* bias, TimerEntry& timer);

  // Fires up to kMaxTimersPerLock timers that have expired.
  void FireExpired(BiasOwner* bias, Nanos now, WakeList& woken);

  // Fires at most one expired timer. `random` chooses among those that tie for earliest.
  void FireOne(BiasOwner* bias, Nanos now, Random& random, WakeList& woken);

  // Moves every timer to `destination`, or stops them if it is null. Only one thread in the process
  // may call this at a time.
  void MoveAllTo(BiasOwner* bias, TimerHeap* destination);

 private:
  // The expiry time is stored in the heap, so that sifting compares without reading the timers.
  struct Node {
    Nanos expiry_time;
    TimerEntry* timer;
  };

  // These require `lock_`.
  bool Insert(TimerEntry& timer, Nanos expiry_time);
  void FireAt(std::size_t index, Nanos now, WakeList& woken);
  void Erase(std::size_t index);
  void Sift(std::size_t index, Node node);
  void UpdateEarliest();

  BiasedLock<LockRank::kTimers> lock_;
  PageVector<Node> nodes_;  // A 4-ary heap, so that a node's children fill one cache line.

  // Written under `lock_`.
  Atomic<Nanos> earliest_{kNever};
  Atomic<std::size_t> size_{0};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TIMER_TIMER_HEAP_H_
