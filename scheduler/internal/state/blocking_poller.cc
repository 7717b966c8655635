#include "weft/scheduler/internal/state/blocking_poller.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/io_source.h"
#include "weft/scheduler/internal/state/precise_sleep.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

void BlockingPoller::BlockAndRelease(Nanos earliest_timer, WakeList& woken) {
  const Nanos wake_time = std::max(earliest_timer, last_timeout_time_ + kTimerCoalescingInterval);
  deadline_.store(wake_time, std::memory_order_relaxed);
  std::optional<ScopedPreciseSleep> precise_sleep;
  if (wake_time != kNever) precise_sleep.emplace();
  if (IoSource* source = io_source()) {
    source->Poll(wake_time, woken);
  } else {
    note_.Sleep(wake_time);
  }
  const Nanos now = MonotonicNow();
  if (now >= wake_time) last_timeout_time_ = now;
  last_poll_time_.store(now, std::memory_order_relaxed);
  deadline_.store(kNotAcquired, std::memory_order_release);  // Pairs with TryAcquire.
}

bool BlockingPoller::WakeBy(Nanos time) {
  const Nanos wake_time = deadline();
  if (wake_time == kNotAcquired) return false;
  if (time < wake_time - kTimerCoalescingInterval) Interrupt();
  return true;
}

void BlockingPoller::Interrupt() {
  if (IoSource* source = io_source()) {
    source->Interrupt();
  } else {
    note_.Wake();
  }
}

void BlockingPoller::PollWithoutBlocking(Nanos now, WakeList& woken) {
  if (acquired() || !HasIoWaiters()) return;
  last_poll_time_.store(now, std::memory_order_relaxed);
  io_source()->Poll(0, woken);
}

void BlockingPoller::SetIoSource(IoSource* source) {
  io_source_.store(source, std::memory_order_release);
  // A machine that is blocked on the note must move to `source`.
  note_.Wake();
  // A concurrent Interrupt may have gone to the note after the machine moved.
  if (source != nullptr) source->Interrupt();
}

void BlockingPoller::ForgetIoWaiters() {
  if (IoSource* source = io_source()) source->ForgetWaiters();
}

}  // namespace weft::internal
