#include "weft/scheduler/internal/run_queue/level_selector.h"

#include <array>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {
namespace {

constexpr Level kHighBatch = MakeLevel(Priority::kHigh, RunClass::kBatch);
constexpr Level kWoken = MakeLevel(Priority::kNormal, RunClass::kWoken);
constexpr Level kBatch = MakeLevel(Priority::kNormal, RunClass::kBatch);

// Returns each level's fraction of 100 seconds, in which `runnable` always have work and the level
// is selected after every `interval`.
std::array<double, kLevelCount> MeasureShares(LevelMask runnable, Nanos interval) {
  constexpr Nanos kDuration = 100 * kSecond;
  LevelSelector selector;
  std::array<double, kLevelCount> shares{};
  Level level = kDefaultLevel;
  for (Nanos now = 0; now < kDuration; now += interval) {
    const Level predicted = selector.Predict(level, runnable, now);
    level = selector.Select(level, runnable, now);
    EXPECT_EQ(level, predicted);
    shares[level] += static_cast<double>(interval) / kDuration;
  }
  return shares;
}

TEST(LevelSelector, SharesDoNotDependOnTheInterval) {
  for (const Nanos interval : {kMillisecond / 2, 10 * kMillisecond}) {
    EXPECT_NEAR(MeasureShares(ToMask(kWoken) | ToMask(kBatch), interval)[kBatch], 1.0 / 9, 0.02);
    EXPECT_NEAR(MeasureShares(ToMask(kDefaultLevel) | ToMask(kBatch), interval)[kBatch], 0.5, 0.02);
    EXPECT_NEAR(MeasureShares(ToMask(kHighBatch) | ToMask(kWoken), interval)[kWoken], 1.0 / 17,
                0.01);
  }
}

TEST(LevelSelector, NoLevelStarves) {
  for (const double share : MeasureShares(kAllLevels, kMillisecond)) EXPECT_GT(share, 0);
}

TEST(LevelSelector, LevelThatBecomesRunnableGoesFirstIfItIsMoreUrgent) {
  LevelSelector selector;
  ASSERT_EQ(selector.Select(kWoken, ToMask(kWoken), 0), kWoken);
  // Time during which it had no work earns a level no credit.
  EXPECT_EQ(selector.Select(kWoken, ToMask(kWoken) | ToMask(kBatch), kSecond), kWoken);
  ASSERT_EQ(selector.Select(kWoken, ToMask(kBatch), 2 * kSecond), kBatch);
  EXPECT_EQ(selector.Select(kBatch, ToMask(kWoken) | ToMask(kBatch), 3 * kSecond), kWoken);
}

}  // namespace
}  // namespace weft::internal
