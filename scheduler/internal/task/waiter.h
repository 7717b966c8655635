// The data structures of a wait. extension/park.h describes the protocol.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_WAITER_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_WAITER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {

struct Sleeper;

// How a wait ended: the index of the contested Waiter that was claimed, or one of these constants.
using WaitOutcome = std::uint32_t;
inline constexpr WaitOutcome kPending = ~WaitOutcome{0};  // Also after an uncontested claim.
inline constexpr WaitOutcome kTimedOut = kPending - 1;
inline constexpr WaitOutcome kAbandoned = kPending - 2;  // Its runtime ended, so it never wakes.

// A sleeper's entry in one WaitQueue, like Go's sudog. The queue's lock guards it while it is
// queued. After a claim it belongs to the waker, until the waker wakes the sleeper.
struct Waiter {
  // Tries to become the only waker of `sleeper`. On success the caller must wake it.
  inline bool Claim();

  // Returns `*sleeper`, without loading it if the waiter is uncontested.
  inline Sleeper& owner();

  IntrusiveListNode<Waiter> node;
  Sleeper* sleeper;
  // For the queue's owner: a small value, or the address of a larger one.
  union {
    void* slot;
    std::uint64_t value;
  };
  WaitOutcome index;
  bool contested;       // Whether a deadline or another waiter can also end the wait.
  std::uint8_t result;  // For the queue's owner.
};

// The state that goroutines and plain threads have in common for waiting.
struct Sleeper : Task {
  // Ends a contested wait. Exactly one caller succeeds, and that caller must wake the sleeper.
  bool TrySetOutcome(WaitOutcome new_outcome) {
    WaitOutcome expected = kPending;
    return outcome.compare_exchange_strong(expected, new_outcome, std::memory_order_acq_rel);
  }

  bool abandoned() const { return outcome.load(std::memory_order_relaxed) == kAbandoned; }

  // Serves a wait on one queue, and is never on a goroutine's stack. Waiter::owner requires it to
  // be the first member.
  Waiter waiter{};
  Atomic<WaitOutcome> outcome{kPending};
  bool is_thread = false;
  [[no_unique_address]] TsanSyncToken tsan_token;
};

WEFT_ALWAYS_INLINE Sleeper& Waiter::owner() {
  if (contested) [[unlikely]] {
    return *sleeper;
  }
  // An uncontested waiter is a member of its sleeper. Computing the address removes a load from the
  // critical path of a wake-up.
  auto* const enclosing =
      reinterpret_cast<Sleeper*>(reinterpret_cast<std::byte*>(this) - sizeof(Task));
  WEFT_DCHECK(enclosing == sleeper);
  return *enclosing;
}

WEFT_ALWAYS_INLINE bool Waiter::Claim() {
  if (contested) [[unlikely]] {
    return sleeper->TrySetOutcome(index);
  }
  return !owner().abandoned();
}

// Sleepers that have been claimed and not yet woken, in order.
using WakeList = IntrusiveQueue<Sleeper, &Task::link>;

// Waiters in order of arrival. The queue's owner provides the lock.
class WaitQueue : public IntrusiveList<Waiter, &Waiter::node> {
 public:
  // Removes waiters from the front until it claims one, and returns that one or null.
  WEFT_ALWAYS_INLINE Waiter* ClaimFirst() {
    while (Waiter* waiter = PopFront()) {
      if (waiter->Claim()) [[likely]] {
        return waiter;
      }
    }
    return nullptr;
  }

  // Empties the queue. Gives `result` to each waiter that it claims, and adds it to `claimed`.
  void ClaimAll(std::uint8_t result, WakeList& claimed) {
    while (Waiter* waiter = ClaimFirst()) {
      waiter->result = result;
      claimed.PushBack(*waiter->sleeper);
    }
  }
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_WAITER_H_
