#include "weft/sync/once.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

void RaceCallers(int goroutine_count, int thread_count) {
  Once once;
  int call_count = 0;
  RunOnGoroutinesAndThreads(goroutine_count, thread_count, [&] {
    once.Do([&] {
      Sleep(1ms);
      ++call_count;
    });
    EXPECT_EQ(call_count, 1);
  });
  EXPECT_TRUE(once.done());
}

WEFT_TEST(OnceTest, EveryCallerWaitsForSingleCall) { RaceCallers(100, 2); }
TEST(OnceTest, WorksOnThreadsWithNoRuntime) { RaceCallers(0, 4); }

WEFT_TEST(OnceTest, WaiterRetriesAfterException) {
  Once once;
  int call_count = 0;
  WaitGroup group;
  const auto fail = [&] {
    for (int i = 0; i < 3; ++i) GoUntilParked(group, [&] { once.Do([&] { ++call_count; }); });
    throw std::runtime_error("failed");
  };
  EXPECT_THROW(once.Do(fail), std::runtime_error);
  group.Wait();
  EXPECT_EQ(call_count, 1);
}

WEFT_TEST(OnceTest, WaitEndsWithContext) {
  Once once;
  const CancelScope scope(Context::Background(), 1ms);
  const auto must_not_run = [] { ADD_FAILURE(); };
  once.Do([&] {
    WaitGroup().Go(
        [&] { EXPECT_TRUE(absl::IsDeadlineExceeded(once.Do(scope.context(), must_not_run))); });
  });
  EXPECT_TRUE(once.Do(scope.context(), must_not_run).ok());
}

WEFT_TEST(OnceTest, MayBeDestroyedAsSoonAsDoReturns) {
  for (int round = 0; round < 2000; ++round) {
    auto once = std::make_unique<Once>();
    std::atomic<bool> started = false;
    Go([&started, once = once.get()] { once->Do([&] { started = true; }); });
    YieldUntil([&] { return started.load(); });
    once->Do([] { ADD_FAILURE(); });
  }
}

TEST(OnceDeathTest, NamesRecursion) {
  static constinit Once once;
  EXPECT_FATAL(once.Do([] { once.Do([] {}); }), "Once::Do was called from its own function");
}

}  // namespace
}  // namespace weft
