#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_EARLY_DEMOTION_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_EARLY_DEMOTION_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// Decides, for one processor, whether a goroutine that delays its own level becomes batch before
// its slice ends. That costs a thread, which is wasted if the goroutine was about to wait. So once
// many threads are preempted, one goroutine gets its whole slice as a *trial*. Only if it needs all
// of that are the next ones demoted early.
class EarlyDemotion {
 public:
  // Call this only while many threads are preempted.
  bool TryDemote(std::uint64_t goroutine_id) {
    if (remaining_count_ > 0) {
      --remaining_count_;
      return true;
    }
    const std::uint64_t previous_id = std::exchange(trial_goroutine_id_, goroutine_id);
    if (previous_id != 0 && previous_id != goroutine_id) count_per_trial_ = kMinDemotionsPerTrial;
    return false;
  }

  void RecordSliceExpired(std::uint64_t goroutine_id) {
    if (goroutine_id != trial_goroutine_id_) return;
    trial_goroutine_id_ = 0;
    remaining_count_ = count_per_trial_;
    count_per_trial_ = std::min(2 * count_per_trial_, kMaxDemotionsPerTrial);
  }

 private:
  std::uint64_t trial_goroutine_id_ = 0;
  int remaining_count_ = 0;
  int count_per_trial_ = kMinDemotionsPerTrial;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_EARLY_DEMOTION_H_
