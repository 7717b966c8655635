#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_SELECTOR_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_SELECTOR_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

// Chooses the level that one processor runs. It prefers the more urgent, but guarantees a share of
// the time to the less urgent.
//
// Between each two adjacent levels is a *boundary*, with a preferred side and a deferred side.
// While the preferred side keeps the deferred side waiting, that earns credit. Once it has
// kMinRunTime, it has a *turn* until the credit is spent.
//
// Only the processor's holder may call Select or Reset. Any thread may call Predict, as a hint.
class LevelSelector {
 public:
  // Charges the time since the last call to `running`, and returns one of `runnable`, which must
  // not be empty.
  Level Select(Level running, LevelMask runnable, Nanos now);

  // Returns what Select would, and changes nothing.
  Level Predict(Level running, LevelMask runnable, Nanos now) const;

  // Called when nothing is runnable, so that idle time earns no credit.
  void Reset() { runnable_.store(0, std::memory_order_relaxed); }

 private:
  static constexpr int kBoundaryCount = kLevelCount - 1;

  struct State {
    std::array<std::int32_t, kBoundaryCount> credits;
    std::uint32_t turns;  // Bit N is set while the deferred side of boundary N has a turn.
  };

  State Charge(Level running, LevelMask runnable, Nanos now) const;
  static Level Choose(LevelMask runnable, std::uint32_t turns);

  // As of the last Select.
  Atomic<Nanos> time_{0};
  Atomic<LevelMask> runnable_{0};
  Atomic<std::uint32_t> turns_{0};
  std::array<Atomic<std::int32_t>, kBoundaryCount> credits_{};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_LEVEL_SELECTOR_H_
