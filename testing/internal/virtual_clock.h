// A simulation's clock. Computing takes no virtual time: the clock jumps to the next timer once
// every goroutine is blocked. A goroutine that polls never blocks, however, and may be polling for
// a timeout. So after a busy period of `busy_steps` steps, the clock advances anyway, by increments
// that double and that stop at each timer.

#ifndef WEFT_TESTING_INTERNAL_VIRTUAL_CLOCK_H_
#define WEFT_TESTING_INTERNAL_VIRTUAL_CLOCK_H_

#include <algorithm>
#include <cstdint>

#include "weft/base/clock.h"

namespace weft::internal {

class VirtualClock {
 public:
  VirtualClock() = default;
  VirtualClock(Nanos start_time, std::int64_t busy_steps)
      : start_time_(start_time),
        now_(start_time),
        busy_steps_(busy_steps),
        remaining_steps_(busy_steps) {}

  Nanos now() const { return now_; }
  Nanos elapsed() const { return now_ - start_time_; }

  // Ends the busy period. Call it when nothing can run before `next_timer_time`.
  void AdvanceTo(Nanos next_timer_time) {
    now_ = std::max(now_, next_timer_time);
    remaining_steps_ = busy_steps_;
    increment_ = kInitialIncrement;
  }

  void AddBusySteps(std::int64_t step_count, Nanos next_timer_time) {
    remaining_steps_ -= step_count;
    if (remaining_steps_ > 0) return;
    now_ = std::max(now_, std::min({DeadlineAfter(now_, increment_), next_timer_time, kNever - 1}));
    remaining_steps_ = busy_steps_ / kIncrementsPerBusyPeriod;
    increment_ = std::min(2 * increment_, kMaxIncrement);
  }

 private:
  static constexpr Nanos kInitialIncrement = kMillisecond;
  static constexpr Nanos kMaxIncrement = 86'400 * kSecond;
  // With this value, a virtual day passes within one more busy period, and a second much sooner.
  static constexpr std::int64_t kIncrementsPerBusyPeriod = 32;

  Nanos start_time_ = 0;
  Nanos now_ = 0;
  Nanos increment_ = kInitialIncrement;
  std::int64_t busy_steps_ = 0;
  std::int64_t remaining_steps_ = 0;  // The steps until the next increment.
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_VIRTUAL_CLOCK_H_
