#include "weft/scheduler/internal/state/steal_backoff.h"

#include "gtest/gtest.h"

namespace weft::internal {
namespace {

constexpr Nanos kStartTime = kSecond;

class StealBackoffTest : public testing::Test {
 protected:
  void RecordUnprofitableSteal(StealBackoff& out_of_work) {
    thief_.RecordSteal(victim_, kStartTime);
    out_of_work.RecordOutOfWork(kStartTime);
  }

  StealBackoff thief_;
  StealBackoff victim_;
};

TEST_F(StealBackoffTest, DelayDoublesForBothIfEitherRunsOutOfWorkAtOnce) {
  EXPECT_EQ(victim_.GetStealDelay(kStartTime), kMigrationCost);
  RecordUnprofitableSteal(thief_);
  EXPECT_EQ(victim_.GetStealDelay(kStartTime), 2 * kMigrationCost);
  RecordUnprofitableSteal(victim_);
  victim_.RecordOutOfWork(kStartTime);
  EXPECT_EQ(thief_.GetStealDelay(kStartTime), 4 * kMigrationCost);
  EXPECT_FALSE(victim_.PrefersLocality(kStartTime));
  RecordUnprofitableSteal(thief_);
  EXPECT_TRUE(victim_.PrefersLocality(kStartTime));
  EXPECT_EQ(victim_.GetStealDelay(kStartTime), kMaxStealDelay);
}

TEST_F(StealBackoffTest, DecaysWithTimeAndResetsAfterProfitableSteal) {
  for (int i = 0; i < 100; ++i) RecordUnprofitableSteal(thief_);
  EXPECT_FALSE(victim_.PrefersLocality(kStartTime + (3 * kStealBackoffHalfLife)));

  thief_.RecordSteal(victim_, kStartTime);
  victim_.RecordOutOfWork(kStartTime + kMillisecond);
  EXPECT_TRUE(victim_.PrefersLocality(kStartTime + kMillisecond))
      << "only the thief can reset the backoff";
  thief_.RecordOutOfWork(kStartTime + kMillisecond);
  EXPECT_EQ(victim_.GetStealDelay(kStartTime + kMillisecond), kMigrationCost);
}

}  // namespace
}  // namespace weft::internal
