#ifndef WEFT_SCHEDULER_INTERNAL_STATE_SWITCH_COUNTER_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_SWITCH_COUNTER_H_

#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/single_writer.h"

namespace weft::internal {

// Counts one processor's context switches, and decides which of them go through g0 for a check of
// the timers and the global queue. Only the processor's holder may call a method unless its comment
// says otherwise.
class SwitchCounter {
 public:
  // Any thread may call these two.
  std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }
  void RequestCheck() { check_threshold_.store(0, std::memory_order_relaxed); }

  // Counts a switch, and returns whether it may bypass g0.
  WEFT_ALWAYS_INLINE bool Increment() { return AddSingleWriter(count_) < check_threshold(); }

  // Returns what the last Increment would return now.
  bool MayBypassG0() const { return count() < check_threshold(); }

  bool IsCheckDue() const {
    if (check_threshold() == kTraceThreshold) return CountSinceCheck() >= interval_;
    return count() >= check_threshold();
  }

  std::uint64_t CountSinceCheck() const { return count() - count_at_check_; }

  // Schedules the next check, `interval` switches from now. With `trace_switches`, the switches
  // until then also go through g0, where a tracer sees them.
  void FinishCheck(std::uint32_t interval, bool trace_switches) {
    count_at_check_ = count();
    interval_ = interval;
    check_threshold_.store(trace_switches ? kTraceThreshold : count() + interval,
                           std::memory_order_relaxed);
  }

 private:
  // A threshold that every switch reaches but that, unlike 0, does not request a check.
  static constexpr std::uint64_t kTraceThreshold = 1;

  std::uint64_t check_threshold() const { return check_threshold_.load(std::memory_order_relaxed); }

  Atomic<std::uint64_t> count_{0};
  Atomic<std::uint64_t> check_threshold_{0};
  std::uint64_t count_at_check_ = 0;
  std::uint32_t interval_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_SWITCH_COUNTER_H_
