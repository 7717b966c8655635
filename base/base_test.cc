#include <chrono>
#include <cstdint>
#include <limits>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/fatal.h"
#include "weft/base/note.h"
#include "weft/base/page_vector.h"
#include "weft/base/spin_lock.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/base/time.h"

namespace weft::internal {
namespace {

using namespace std::chrono_literals;

TEST(AnyDuration, SaturatesAndRoundsUp) {
  EXPECT_EQ(AnyDuration(3ms).nanos(), 3 * kMillisecond);
  EXPECT_EQ(AnyDuration(absl::Seconds(2)).nanos(), 2 * kSecond);
  EXPECT_EQ(AnyDuration(std::chrono::hours::max()).nanos(), INT64_MAX);
  EXPECT_EQ(AnyDuration(std::chrono::hours::min()).nanos(), INT64_MIN);
  EXPECT_EQ(AnyDuration(absl::InfiniteDuration()).nanos(), INT64_MAX);
  EXPECT_EQ(AnyDuration(1e30s).nanos(), INT64_MAX);
  EXPECT_EQ(AnyDuration(1.5ns).nanos(), 2);
  EXPECT_LT(AnyDuration(std::numeric_limits<double>::quiet_NaN() * 1s).nanos(), 0);
}

TEST(Clock, DeadlinesNeverWrap) {
  EXPECT_EQ(DeadlineAfter(10, INT64_MAX), kNever);
  EXPECT_EQ(DeadlineAfter(10, INT64_MIN), 10);
  EXPECT_EQ(DeadlineAfter(10, 5), 15);
}

TEST(Note, CoalescesWakesBeforeSleep) {
  Note note;
  note.Wake();
  note.Wake();
  EXPECT_TRUE(note.Sleep(GetTestDeadline()));
  const Nanos deadline = MonotonicNow() + kMillisecond;
  EXPECT_FALSE(note.Sleep(deadline));
  EXPECT_GE(MonotonicNow(), deadline);
}

TEST(Note, LosesNoWake) {
  // A lost wake-up makes Sleep return true at its deadline, so a shorter timeout detects it.
  const ScopedTimeout timeout(kTestTimeout / 2);
  constexpr int kRounds = 2000;
  Note ping;
  Note pong;
  int count = 0;
  std::jthread other([&] {
    for (int round = 0; round < kRounds; ++round) {
      ASSERT_TRUE(ping.Sleep(GetTestDeadline()));
      ++count;
      pong.Wake();
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    ping.Wake();
    ASSERT_TRUE(pong.Sleep(GetTestDeadline()));
    ASSERT_EQ(count, round + 1);
  }
}

TEST(SpinLock, ProvidesMutualExclusion) {
  const ScopedTimeout timeout;
  SpinLock lock;
  int count = 0;
  const auto add = [&] {
    for (int i = 0; i < 50'000; ++i) {
      const SpinLockHolder holder(lock);
      ++count;
    }
  };
  {
    const std::jthread first(add);
    const std::jthread second(add);
  }
  EXPECT_EQ(count, 100'000);
}

TEST(SpinLockDeathTest, ChecksRanks) {
  if (!kDebugChecks) GTEST_SKIP() << "optimized builds do not check ranks";
  SpinLock leaf;
  SpinLock timers(LockRank::kTimers);
  const SpinLockHolder holder(leaf);
  EXPECT_DEATH(SpinLockHolder{timers}, "rank order");
}

TEST(ThreadState, IsPerThreadAndReportsRequests) {
  ThreadState& state = CurrentThread();
  EXPECT_EQ(&state, &weft_thread_state);
  std::jthread([&] {
    EXPECT_NE(&CurrentThread(), &state);
    state.SetRequestFlags(ThreadState::kPreempt);
  }).join();
  EXPECT_EQ(state.EnterRuntime(), ThreadState::kPreempt);
  state.ClearRequestFlags(ThreadState::kPreempt);
  state.LeaveRuntime();
}

TEST(Arena, ReturnsDistinctAlignedZeroedMemory) {
  Arena arena;
  for (const std::size_t bytes : {1, 100, 300'000, 5'000'000, 64}) {
    auto* memory = static_cast<char*>(arena.Allocate(bytes));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % kCacheLineSize, 0U);
    EXPECT_EQ(memory[0] | memory[bytes - 1], 0);
    memory[0] = memory[bytes - 1] = 1;
  }
}

TEST(PageVector, KeepsItemsAsItGrowsAndShrinks) {
  PageVector<int> items;
  for (int i = 0; i < 100'000; ++i) items.push_back(i);
  EXPECT_EQ(items.back(), 99'999);
  items.truncate(10);
  items.Trim();
  items.push_back(-1);
  EXPECT_EQ(items[9], 9);
  EXPECT_EQ(items[10], -1);
}

TEST(FatalDeathTest, FatalExitsAndCheckFailureAborts) {
  EXPECT_EXIT(Fatal("%d is odd", 3), testing::ExitedWithCode(2), "weft: fatal error: 3 is odd");
  EXPECT_EXIT(WEFT_CHECK(1 > 2), testing::KilledBySignal(SIGABRT), "internal error: `1 > 2`");
  EXPECT_EXIT(MapPages(std::size_t{1} << 60), testing::ExitedWithCode(2), "out of memory");
}

}  // namespace
}  // namespace weft::internal
