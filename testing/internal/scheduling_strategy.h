// Chooses the goroutine that a simulation runs next. Each goroutine has a rank, and the lowest rank
// runs. The seed selects one of two ways to change ranks:
//
//  - PCT (Burckhardt and others, "A Randomized Scheduler with Probabilistic Guarantees of Finding
//    Bugs"): ranks are drawn once, and at a few random steps the running goroutine drops behind all
//    others. That finds bugs in which one goroutine must get far ahead of another. PCT spreads
//    those steps over the length of the run, which a seed alone cannot know, so the seed picks
//    their rate.
//  - A random walk: the running goroutine draws a new rank at every step. That finds bugs that need
//    many switches close together.
//
// A rank is the step at which it was assigned plus a bounded delay. A goroutine that has waited for
// the maximum delay therefore precedes all later ones, so a busy loop cannot starve it.

#ifndef WEFT_TESTING_INTERNAL_SCHEDULING_STRATEGY_H_
#define WEFT_TESTING_INTERNAL_SCHEDULING_STRATEGY_H_

#include <cstdint>

#include "weft/base/random.h"

namespace weft::internal {

class SchedulingStrategy {
 public:
  using Rank = std::int64_t;

  explicit SchedulingStrategy(std::uint64_t seed = 0);

  // `step` must not decrease between calls.
  Rank GetInitialRank(std::int64_t step);
  Rank GetRankAfterStep(Rank rank, std::int64_t step);
  Rank GetRankAfterYield(std::int64_t step);
  Rank GetRankAfterWake(Rank rank, std::int64_t step);

 private:
  Rank GetLastRank(std::int64_t step) const;

  Random random_;
  bool is_random_walk_;
  std::uint32_t mean_steps_per_change_;
  std::uint32_t max_delay_steps_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_SCHEDULING_STRATEGY_H_
