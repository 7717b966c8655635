#ifndef WEFT_SCHEDULER_INTERNAL_STATE_BACKLOGS_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_BACKLOGS_H_

#include <array>
#include <atomic>

#include "weft/base/atomic.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

struct Processor;

// What sysmon saw at its last tick, for processors that choose a level and threads that enqueue a
// goroutine. Any thread may use it. Every value is a hint.
class Backlogs {
 public:
  // The levels at which a goroutine has waited in a local queue for a whole tick.
  LevelMask levels() const { return levels_.load(std::memory_order_acquire); }

  // Returns the processor with the longest such queue. `level` must be one of levels().
  Processor& GetProcessor(Level level) const {
    return *processors_[level].load(std::memory_order_relaxed);
  }

  // Returns true, to one caller for each tick, if a goroutine at `level` could preempt one that has
  // been running for long.
  bool TryClaimPreemption(Level level) {
    return level < preemptible_level_.load(std::memory_order_relaxed) &&
           preemptible_level_.exchange(0, std::memory_order_relaxed) != 0;
  }

  // Called by sysmon. An element of `processors` is null if that level has no backlog. Values that
  // have not changed are not stored, so that readers keep the cache line.
  void Publish(const std::array<Processor*, kLevelCount>& processors, Level preemptible_level) {
    LevelMask new_levels = 0;
    for (Level level = 0; level < kLevelCount; ++level) {
      if (processors[level] == nullptr) continue;
      new_levels |= ToMask(level);
      processors_[level].store(processors[level], std::memory_order_relaxed);
    }
    // The release store pairs with levels().
    if (levels() != new_levels) levels_.store(new_levels, std::memory_order_release);
    if (preemptible_level_.load(std::memory_order_relaxed) != preemptible_level) {
      preemptible_level_.store(preemptible_level, std::memory_order_relaxed);
    }
  }

 private:
  Atomic<LevelMask> levels_{0};
  Atomic<Level> preemptible_level_{0};  // The least urgent level that is running for long.
  std::array<Atomic<Processor*>, kLevelCount> processors_{};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_BACKLOGS_H_
