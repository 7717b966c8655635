// Helpers with which the locks skip stale waiters: those whose wait was cancelled or timed out, and
// goroutines that were abandoned when their runtime ended.

#ifndef WEFT_SYNC_INTERNAL_STALE_WAITERS_H_
#define WEFT_SYNC_INTERNAL_STALE_WAITERS_H_

#include <atomic>

#include "weft/scheduler/extension/park.h"

namespace weft::internal {

// Removes stale waiters from the front of `queue`, and returns the first remaining one or null.
// That one may still become stale before the caller claims it.
inline Waiter* FindFirstPendingWaiter(WaitQueue& queue) {
  while (Waiter* waiter = queue.front()) {
    if (waiter->sleeper->outcome.load(std::memory_order_relaxed) == kPending) return waiter;
    queue.Remove(*waiter);
  }
  return nullptr;
}

// Returns whether the runtime of `woken`, which may be null, ended before `woken` could run.
inline bool IsAbandoned(const Sleeper* woken) { return woken != nullptr && woken->abandoned(); }

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_STALE_WAITERS_H_
