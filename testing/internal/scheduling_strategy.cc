#include "weft/testing/internal/scheduling_strategy.h"

namespace weft::internal {
namespace {

// This resolution makes ties rare.
constexpr std::uint32_t kRanksPerStep = 1 << 12;
// This is long enough that PCT's ranks do not age within a small test.
constexpr std::uint32_t kPctMaxDelaySteps = 1 << 14;

// The exponent is uniform, so that some seeds suit short tests and others suit long ones.
std::uint32_t DrawPowerOfTwo(Random& random, std::uint32_t min_exponent,
                             std::uint32_t max_exponent) {
  return 1U << (min_exponent + random.Uniform(max_exponent - min_exponent + 1));
}

}  // namespace

SchedulingStrategy::SchedulingStrategy(std::uint64_t seed)
    : random_(seed),
      is_random_walk_(random_.Uniform(3) == 0),
      mean_steps_per_change_(DrawPowerOfTwo(random_, 2, 10)),
      max_delay_steps_(is_random_walk_ ? DrawPowerOfTwo(random_, 3, 10) : kPctMaxDelaySteps) {}

SchedulingStrategy::Rank SchedulingStrategy::GetInitialRank(std::int64_t step) {
  return (step * kRanksPerStep) + random_.Uniform(max_delay_steps_ * kRanksPerStep);
}

SchedulingStrategy::Rank SchedulingStrategy::GetRankAfterStep(Rank rank, std::int64_t step) {
  if (is_random_walk_) return GetInitialRank(step);
  return random_.Uniform(mean_steps_per_change_) == 0 ? GetLastRank(step) : rank;
}

SchedulingStrategy::Rank SchedulingStrategy::GetRankAfterYield(std::int64_t step) {
  return is_random_walk_ ? GetInitialRank(step) : GetLastRank(step);
}

SchedulingStrategy::Rank SchedulingStrategy::GetRankAfterWake(Rank rank, std::int64_t step) {
  return is_random_walk_ ? GetInitialRank(step) : rank;
}

SchedulingStrategy::Rank SchedulingStrategy::GetLastRank(std::int64_t step) const {
  return (step + max_delay_steps_) * kRanksPerStep;
}

}  // namespace weft::internal
