#include "weft/scheduler/internal/run_queue/level_selector.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

struct Boundary {
  LevelMask preferred;
  LevelMask deferred;
  int time_ratio;  // The preferred side's time for each unit of the deferred side's.
};

// In the order of decision: first the priority, and then the class within it.
constexpr auto kBoundaries = std::to_array<Boundary>({
    {0b000'000'111, 0b111'111'000, kPriorityTimeRatio},
    {0b000'111'000, 0b111'000'000, kPriorityTimeRatio},
    {0b000'000'001, 0b000'000'110, kWokenTimeRatio},
    {0b000'000'010, 0b000'000'100, kReadyTimeRatio},
    {0b000'001'000, 0b000'110'000, kWokenTimeRatio},
    {0b000'010'000, 0b000'100'000, kReadyTimeRatio},
    {0b001'000'000, 0b110'000'000, kWokenTimeRatio},
    {0b010'000'000, 0b100'000'000, kReadyTimeRatio},
});

}  // namespace

Level LevelSelector::Select(Level running, LevelMask runnable, Nanos now) {
  // With one level no boundary is contested, and Charge would clear its credit.
  std::uint32_t turns = 0;
  if (!std::has_single_bit(runnable)) {
    const State state = Charge(running, runnable, now);
    for (int i = 0; i < kBoundaryCount; ++i) {
      credits_[i].store(state.credits[i], std::memory_order_relaxed);
    }
    turns = state.turns;
    if ((turns & ~turns_.load(std::memory_order_relaxed)) != 0) {
      CountHeuristic(Heuristic::kGuaranteedTurn);
    }
  }
  turns_.store(turns, std::memory_order_relaxed);
  time_.store(now, std::memory_order_relaxed);
  runnable_.store(runnable, std::memory_order_relaxed);
  return std::has_single_bit(runnable) ? GetMostUrgent(runnable) : Choose(runnable, turns);
}

Level LevelSelector::Predict(Level running, LevelMask runnable, Nanos now) const {
  return Choose(runnable, Charge(running, runnable, now).turns);
}

LevelSelector::State LevelSelector::Charge(Level running, LevelMask runnable, Nanos now) const {
  const Nanos elapsed = std::max<Nanos>(now - time_.load(std::memory_order_relaxed), 0);
  const LevelMask previous = runnable_.load(std::memory_order_relaxed);
  State state = {};
  for (int i = 0; i < kBoundaryCount; ++i) {
    const auto& [preferred, deferred, time_ratio] = kBoundaries[i];
    const auto is_contested = [&](LevelMask levels) {
      return (levels & preferred) != 0 && (levels & deferred) != 0;
    };
    if (!is_contested(previous) || !is_contested(runnable)) continue;

    Nanos credit = credits_[i].load(std::memory_order_relaxed);
    if ((ToMask(running) & preferred) != 0) credit += elapsed / time_ratio;
    if ((ToMask(running) & deferred) != 0) credit -= std::min(elapsed, kMaxChargedTime);
    // A ready goroutine may get an extended slice, and batch must then get as much.
    const Nanos max_credit = time_ratio == kReadyTimeRatio ? kMaxChargedTime * kMaxSliceMultiplier
                                                           : kMaxChargedTime / time_ratio;
    credit = std::clamp(credit, -kMaxChargedTime, max_credit);
    const bool had_turn = ((turns_.load(std::memory_order_relaxed) >> i) & 1) != 0;
    state.credits[i] = static_cast<std::int32_t>(credit);
    if (credit >= (had_turn ? 1 : kMinRunTime)) state.turns |= 1U << i;
  }
  return state;
}

Level LevelSelector::Choose(LevelMask runnable, std::uint32_t turns) {
  for (const auto& [preferred, deferred, time_ratio] : kBoundaries) {
    if ((runnable & preferred) != 0 && (runnable & deferred) != 0) {
      runnable &= ~((turns & 1) != 0 ? preferred : deferred);
    }
    turns >>= 1;
  }
  return GetMostUrgent(runnable);
}

static_assert(kMaxChargedTime / kPriorityTimeRatio >= kMinRunTime, "no turn would ever begin");

}  // namespace weft::internal
