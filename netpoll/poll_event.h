// Poll events, and the records that distinguish a current event from a stale one.
//
// After the kernel reports an event and before a thread handles it, the descriptor may be closed,
// its token freed and its number reused. Each descriptor number therefore has a record, which lives
// as long as the poller and counts the generations of that number. An event carries the generation
// for which it was reported.
#ifndef WEFT_NETPOLL_POLL_EVENT_H_
#define WEFT_NETPOLL_POLL_EVENT_H_

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "weft/base/spin_lock.h"

namespace weft {

// Implementations of Poller keep one PollRecord for each descriptor number, and access its fields
// between `lock.Lock()` and `lock.Unlock()`. Add and Remove each start a new generation.
struct PollRecord {
  internal::SpinLock lock{internal::LockRank::kWaitQueue};
  std::uint32_t generation ABSL_GUARDED_BY(lock) = 0;
  void* token ABSL_GUARDED_BY(lock) = nullptr;
};

struct PollEvent {
  // The bits of `ready`. The first two mean that the call would not block, although it may fail.
  static constexpr std::uint32_t kReadable = 1U << 0;
  static constexpr std::uint32_t kWritable = 1U << 1;
  // The peer will send no more data.
  static constexpr std::uint32_t kHangUp = 1U << 2;
  static constexpr std::uint32_t kError = 1U << 3;
  static constexpr std::uint32_t kUrgent = 1U << 4;  // POLLPRI
  // After a short read, a TCP stream or a pipe is empty and new data causes a new event, so the
  // read that would return EAGAIN can be skipped. That does not hold once one of these bits has
  // been reported.
  static constexpr std::uint32_t kReadToTheEnd = kHangUp | kError | kUrgent;

  // Returns whether the descriptor has been removed since the event was polled. A single-threaded
  // loop checks this before it uses `token`, because handling one event may close the descriptor of
  // the next.
  bool stale() const {
    return !IfCurrent([] {});
  }

  // Unless the event is stale, calls `use()` and returns true. Use this if another thread may
  // remove the descriptor: Remove waits for the call, so `token` cannot be freed during it. `use`
  // runs under a spin lock, so it must be brief and must not add or remove descriptors.
  template <class F>
  bool IfCurrent(F use) const {
    const internal::SpinLockHolder holder(record->lock);
    if (record->generation != generation) return false;
    use();
    return true;
  }

  // These fields have no initializers, so that declaring an array of events costs nothing.
  void* token;
  std::uint32_t ready;
  std::uint32_t generation;
  PollRecord* record;
};

}  // namespace weft

#endif  // WEFT_NETPOLL_POLL_EVENT_H_
