// Ways to wait for a condition that no thread signals. Backoff, in atomic.h, is the step of a spin.

#ifndef WEFT_BASE_BACKOFF_H_
#define WEFT_BASE_BACKOFF_H_

#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"

namespace weft::internal {

// A delay that doubles on each use, from `initial_delay` up to `max_delay`.
class ExponentialBackoff {
 public:
  constexpr ExponentialBackoff(Nanos initial_delay, Nanos max_delay)
      : initial_delay_(initial_delay), max_delay_(max_delay), delay_(initial_delay) {}

  // Returns the current delay and doubles the next one.
  constexpr Nanos NextDelay() {
    return std::exchange(delay_, delay_ < max_delay_ / 2 ? 2 * delay_ : max_delay_);
  }

  constexpr void Reset() { delay_ = initial_delay_; }

 private:
  Nanos initial_delay_;
  Nanos max_delay_;
  Nanos delay_;
};

// Busy-waits until `condition()` is true or `deadline` passes, and returns the last result of
// `condition`. It keeps the CPU, so `deadline` should be microseconds away.
template <class Condition>
bool SpinUntil(Nanos deadline, Condition condition) {
  while (!condition()) {
    if (MonotonicNow() >= deadline) return false;
    CpuRelax();
  }
  return true;
}

// Like SpinUntil, but yields the CPU and then sleeps between calls to `condition`. It blocks the
// calling thread, and is async-signal-safe.
template <class Condition>
bool PollUntil(Nanos deadline, Condition condition) {
  for (Backoff backoff; !condition(); backoff.Pause()) {
    if (MonotonicNow() >= deadline) return false;
  }
  return true;
}

}  // namespace weft::internal

#endif  // WEFT_BASE_BACKOFF_H_
