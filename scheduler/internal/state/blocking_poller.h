// While a processor is idle, one machine that has no processor blocks until the next timer expires
// or a descriptor becomes ready.
//
//   thread that adds an earlier timer     machine
//   lower the heap's earliest()           acquire the poller, with no deadline
//   FullFence                             FullFence
//   deadline later than my timer?         read every earliest(); publish the deadline
//
// Either the first interrupts the machine, or the machine sees the timer.

#ifndef WEFT_SCHEDULER_INTERNAL_STATE_BLOCKING_POLLER_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_BLOCKING_POLLER_H_

#include <atomic>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/note.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/state/io_source.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

class BlockingPoller {
 public:
  // These are hints unless the caller has issued a fence.
  bool acquired() const { return deadline() != kNotAcquired; }
  bool HasIoWaiters() const {
    const IoSource* source = io_source();
    return source != nullptr && source->HasWaiters();
  }
  Nanos last_poll_time() const { return last_poll_time_.load(std::memory_order_relaxed); }

  // If this returns true, the caller must call BlockAndRelease.
  bool TryAcquire() {
    Nanos expected = kNotAcquired;
    const bool success =
        deadline_.compare_exchange_strong(expected, kNever, std::memory_order_acquire);
    FullFence();
    return success;
  }

  // Waits for `earliest_timer`, a ready descriptor or Interrupt, then releases the poller.
  void BlockAndRelease(Nanos earliest_timer, WakeList& woken);

  // Ensures that the blocked machine wakes by `time`. Returns false if no machine has the poller.
  bool WakeBy(Nanos time);

  // Ends the current or next BlockAndRelease.
  void Interrupt();

  // Claims the sleepers whose descriptors are ready, unless a blocked machine will.
  void PollWithoutBlocking(Nanos now, WakeList& woken);

  void FlushDeferredIo(int processor_id, WakeList& woken) const {
    io_source()->FlushDeferred(processor_id, woken);
  }

  void SetIoSource(IoSource* source);
  void ForgetIoWaiters();

 private:
  static constexpr Nanos kNotAcquired = -1;

  Nanos deadline() const { return deadline_.load(std::memory_order_relaxed); }
  // The acquire load pairs with SetIoSource.
  IoSource* io_source() const { return io_source_.load(std::memory_order_acquire); }

  Atomic<Nanos> deadline_{kNotAcquired};
  Atomic<IoSource*> io_source_{nullptr};
  Note note_;                    // The machine blocks on it until there is an IoSource.
  Nanos last_timeout_time_ = 0;  // Belongs to the machine that has acquired the poller.
  alignas(kCacheLineSize) Atomic<Nanos> last_poll_time_{0};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_BLOCKING_POLLER_H_
