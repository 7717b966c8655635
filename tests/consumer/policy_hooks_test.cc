// Runs under --config=own, which selects the policy in own_policy.h.
#include <atomic>
#include <chrono>

#include "gtest/gtest.h"
#include "own_policy.h"
#include "weft/weft.h"

namespace {

TEST(OwnPolicy, ChoosesHowToStealAndSeesRunTimes) {
  weft::Run({.procs = 2, .time_slice = weft::Duration::max()}, [] {
    // This goroutine never waits, so only a thief can run its children.
    std::atomic<int> ended_count = 0;
    for (int i = 0; i < 6; ++i) {
      weft::Go([&] {
        for (const weft::Time end = weft::Now() + std::chrono::milliseconds(2);
             weft::Now() < end;) {
        }
        weft::Sleep(std::chrono::microseconds(1));
        ++ended_count;
      });
    }
    while (ended_count < 6) {
    }
  });
  EXPECT_GT(ShortRings::victim_choice_count, 0);
  EXPECT_GT(ShortRings::steal_size_choice_count, 0);
  EXPECT_GT(ShortRings::stolen_count, 0);
  EXPECT_GE(std::chrono::nanoseconds(ShortRings::total_run_nanos), std::chrono::milliseconds(12));
}

}  // namespace
