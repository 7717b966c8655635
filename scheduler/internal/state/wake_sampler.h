#ifndef WEFT_SCHEDULER_INTERNAL_STATE_WAKE_SAMPLER_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_WAKE_SAMPLER_H_

#include <cstdint>

#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// Chooses which of one processor's wake-ups are timed; core/wake.cc says why. Only the processor's
// holder may use it.
class WakeSampler {
 public:
  // Counts a wake-up, and returns whether it must be sampled.
  WEFT_ALWAYS_INLINE bool CountWake() { return --wakes_until_sample_ == 0; }

  // Returns whether the last CountWake asked for a sample, and if so starts the next period.
  bool TakeSample() {
    if (wakes_until_sample_ != 0) return false;
    wakes_until_sample_ = kSwitchesPerCheck;
    return true;
  }

  // Returns whether to time a wake-up for the statistics. `now` may be stale.
  bool TakeLatencySample(Nanos now) {
    if (now - latency_sample_time_ < kLatencySampleInterval) return false;
    latency_sample_time_ = now;
    return true;
  }

 private:
  std::uint32_t wakes_until_sample_ = 1;
  Nanos latency_sample_time_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_WAKE_SAMPLER_H_
