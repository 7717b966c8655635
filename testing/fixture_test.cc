#include "weft/testing/fixture.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "weft/scheduler/go.h"
#include "weft/scheduler/parker.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

TEST(Fixture, RunsBodyAsMainGoroutineAtEachProcs) {
  std::vector<int> procs_values;
  RunAtEachProcs({}, [&] {
    EXPECT_EQ(GoroutineId(), 1U);
    procs_values.push_back(Procs());
  });
  EXPECT_EQ(procs_values, (std::vector{1, 2, 8}));
}

WEFT_TEST(Fixture, ScopedTracePinsThreadAcrossWaits) {
  for (int round = 0; round < 100; ++round) {
    SCOPED_TRACE(round);
    const pid_t thread_id = gettid();
    Go([] { usleep(100); });
    Sleep(std::chrono::microseconds(50));
    ASSERT_EQ(gettid(), thread_id);
  }
}

TEST(FixtureDeathTest, FailsOnLeakedGoroutine) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leak = [] {
    RunAtEachProcs({}, [] { Go([] { Sleep(std::chrono::hours(1)); }); });
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    std::fputs(result.GetTestPartResult(0).message(), stderr);
    _exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(leak(), testing::ExitedWithCode(1), "goroutines were leaked");
}

// Starts each child process with a short timeout.
class TimeoutDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void RunWithTestTimeout(absl::FunctionRef<void()> body) {
    setenv("TEST_TIMEOUT", "3", 1);  // NOLINT(concurrency-mt-unsafe)
    body();
  }
};

[[gnu::noinline]] void ParkForever() {
  Parker parker;
  parker.Park();
}

TEST_F(TimeoutDeathTest, BlockedBodyReportsTestAndGoroutines) {
  EXPECT_EXIT(RunWithTestTimeout([] { RunAtEachProcs({}, ParkForever); }),
              testing::ExitedWithCode(1),
              "TimeoutDeathTest.BlockedBodyReportsTestAndGoroutines timed out: the run at 1 Ps"
              ".*goroutine 1 .*ParkForever");
}

TEST_F(TimeoutDeathTest, SleepUntilReportsItsLine) {
  const auto wait = [] { SleepUntil([] { return false; }); };
  const std::string expected = "wait at [a-z/.]*fixture_test.cc:" + std::to_string(__LINE__ - 1);
  EXPECT_EXIT(RunWithTestTimeout(wait), testing::ExitedWithCode(1), expected);
  EXPECT_EXIT(RunWithTestTimeout([&] { weft::Run(wait); }), testing::ExitedWithCode(1),
              expected + ".*goroutine 1 ");
}

TEST_F(TimeoutDeathTest, RunInParallelReportsItsLine) {
  const auto wait = [] { RunInParallel(1, [](int /*index*/) { ParkForever(); }); };
  const std::string expected = "fixture_test.cc:" + std::to_string(__LINE__ - 1);
  EXPECT_EXIT(RunWithTestTimeout([&] { weft::Run(wait); }), testing::ExitedWithCode(1),
              expected + ".*goroutine 2 .*ParkForever");
}

}  // namespace
}  // namespace weft
