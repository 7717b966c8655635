#ifndef WEFT_GC_INTERNAL_PAUSE_LOG_H_
#define WEFT_GC_INTERNAL_PAUSE_LOG_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/gc/control.h"

namespace weft::internal::heap {

// The durations of the collector's pauses. Only the coordinator writes it; any thread may read it.
class PauseLog {
 public:
  void RecordPause(Nanos duration) {
    const std::uint64_t count = pause_count_.load();
    recent_durations_[count % recent_durations_.size()].store(duration);
    total_duration_.fetch_add(duration);
    max_duration_.store(std::max(max_duration_.load(), duration));
    pause_count_.store(count + 1);
  }

  // Sets the fields of `stats` that describe pauses.
  void FillStats(gc::Stats& stats) const {
    stats.pauses = pause_count_.load();
    stats.total_pause = Duration(total_duration_.load());
    stats.longest_pause = Duration(max_duration_.load());
    const auto recent_count = std::min<std::uint64_t>(stats.pauses, recent_durations_.size());
    for (std::uint64_t i = stats.pauses - recent_count; i < stats.pauses; ++i) {
      stats.recent_pauses.emplace_back(recent_durations_[i % recent_durations_.size()].load());
    }
  }

 private:
  Atomic<std::uint64_t> pause_count_{0};
  Atomic<Nanos> total_duration_{0};
  Atomic<Nanos> max_duration_{0};
  std::array<Atomic<Nanos>, 256> recent_durations_{};  // A ring buffer.
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_PAUSE_LOG_H_
