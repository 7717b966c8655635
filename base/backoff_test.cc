#include "weft/base/backoff.h"

#include "gtest/gtest.h"
#include "weft/base/clock.h"

namespace weft::internal {
namespace {

TEST(ExponentialBackoff, DoublesUpToMaximumAndResets) {
  ExponentialBackoff backoff(3, 20);
  for (const Nanos expected : {3, 6, 12, 20, 20}) EXPECT_EQ(backoff.NextDelay(), expected);
  backoff.Reset();
  EXPECT_EQ(backoff.NextDelay(), 3);
}

TEST(PollUntil, ReturnsWhetherConditionBecameTrue) {
  int call_count = 0;
  EXPECT_TRUE(PollUntil(kNever, [&] { return ++call_count == 30; }));
  EXPECT_TRUE(SpinUntil(/*deadline=*/0, [] { return true; }));

  const Nanos deadline = MonotonicNow() + kMillisecond;
  EXPECT_FALSE(PollUntil(deadline, [] { return false; }));
  EXPECT_GE(MonotonicNow(), deadline);
  EXPECT_FALSE(SpinUntil(deadline, [] { return false; }));
}

}  // namespace
}  // namespace weft::internal
