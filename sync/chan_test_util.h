// Helpers for the tests of channels, contexts and timers.

#ifndef WEFT_SYNC_CHAN_TEST_UTIL_H_
#define WEFT_SYNC_CHAN_TEST_UTIL_H_

#include <atomic>
#include <source_location>
#include <utility>

#include "weft/base/biased_lock.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/testing/fixture.h"

namespace weft {

// Returns `visit(queue)`, called under the channel's lock with its queue for `direction`.
template <class T, class F>
auto VisitWaitQueue(const Chan<T>& chan, internal::ChanDirection direction, F visit) {
  internal::ChanCore& core = *internal::GetChanCore(chan);
  const internal::RuntimeScope scope(internal::CallKind::kKeepsThread);
  const internal::BiasedLockHolder holder(core.lock, scope.thread().bias);
  return visit(core.queue(direction));
}

// Returns null if the queue is empty.
template <class T>
const internal::Waiter* GetFirstWaiter(const Chan<T>& chan, internal::ChanDirection direction) {
  return VisitWaitQueue(chan, direction, [](internal::WaitQueue& queue) { return queue.front(); });
}

template <class T>
int CountWaiters(const Chan<T>& chan, internal::ChanDirection direction) {
  return VisitWaitQueue(chan, direction, [](internal::WaitQueue& queue) {
    int waiter_count = 0;
    for ([[maybe_unused]] const internal::Waiter& waiter : queue) ++waiter_count;
    return waiter_count;
  });
}

template <class T>
void WaitForSender(const Chan<T>& chan,
                   std::source_location location = std::source_location::current()) {
  SleepUntil([&] { return CountWaiters(chan, internal::ChanDirection::kSend) != 0; }, location);
}

template <class T>
void WaitForReceiver(const Chan<T>& chan,
                     std::source_location location = std::source_location::current()) {
  SleepUntil([&] { return CountWaiters(chan, internal::ChanDirection::kRecv) != 0; }, location);
}

// CancelScope::context for a temporary, which cancels the context at the end of the statement.
inline Context GetContext(const CancelScope& scope) { return scope.context(); }

// An int that a channel treats as an object. It shows when it has been moved from or leaked.
class TrackedInt {
 public:
  static constexpr int kMovedFrom = -1;

  static inline std::atomic<int> instance_count{0};

  TrackedInt(int value) : value_(value) { ++instance_count; }  // NOLINT: it substitutes for an int
  TrackedInt(TrackedInt&& other) noexcept : TrackedInt(std::exchange(other.value_, kMovedFrom)) {}
  TrackedInt& operator=(TrackedInt&& other) noexcept {
    value_ = std::exchange(other.value_, kMovedFrom);
    return *this;
  }
  ~TrackedInt() { --instance_count; }

  operator int() const { return value_; }  // NOLINT: it substitutes for an int

 private:
  int value_;
};

}  // namespace weft

#endif  // WEFT_SYNC_CHAN_TEST_UTIL_H_
