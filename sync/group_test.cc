#include "weft/sync/group.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <utility>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

absl::Status WaitForCancellation(const Context& context) {
  context.Wait();
  return context.status();
}

WEFT_TEST(GroupTest, RunsEverySignatureAndThenEndsContext) {
  std::atomic<int> run_count = 0;
  Group group;
  group.Go([&] { ++run_count; });
  group.Go([&](const Context& context) { run_count += context.done() ? 0 : 1; });
  group.Go({.name = "move-only"}, [&, one = std::make_unique<int>(1)] {
    run_count += *one;
    group.Go([&] { ++run_count; });
    return absl::OkStatus();
  });
  EXPECT_TRUE(group.Wait().ok());
  EXPECT_EQ(run_count, 4);
  EXPECT_TRUE(group.context().done());
}

WEFT_TEST(GroupTest, FirstErrorCancelsOtherGoroutines) {
  Group group;
  for (int i = 0; i < 10; ++i) group.Go(WaitForCancellation);
  group.Go([] { return absl::DataLossError("first"); });
  EXPECT_EQ(group.Wait(), absl::DataLossError("first"));
  EXPECT_EQ(group.Wait(), absl::DataLossError("first"));
  EXPECT_EQ(group.context().cause(), absl::DataLossError("first"));
}

WEFT_TEST(GroupTest, ExceptionCancelsOtherGoroutinesAndIsRethrown) {
  Group group;
  group.Go(WaitForCancellation);
  group.Go([] { throw std::out_of_range("thrown"); });
  EXPECT_THROW(group.Wait().IgnoreError(), std::out_of_range);
}

WEFT_TEST(GroupTest, EndsWithItsParentOrItsScope) {
  const CancelScope parent(Context::Background(), 1ms);
  Group timed(parent.context());
  timed.Go(WaitForCancellation);
  EXPECT_TRUE(absl::IsDeadlineExceeded(timed.Wait()));

  auto captured = std::make_shared<int>();
  {
    Group scoped;
    scoped.Go([captured](const Context& context) { context.Wait(); });
    EXPECT_TRUE(absl::IsDeadlineExceeded(scoped.Wait(parent.context())));
    EXPECT_FALSE(scoped.context().done());
  }
  EXPECT_EQ(captured.use_count(), 1);
}

WEFT_TEST(GroupTest, RespectsLimit) {
  std::atomic<int> running_count = 0;
  std::atomic<int> run_count = 0;
  Group group;
  group.SetLimit(3);
  RunOnGoroutinesAndThreads(2, 1, [&] {
    for (int i = 0; i < 200; ++i) {
      group.Go([&] {
        EXPECT_LE(++running_count, 3);
        Yield();
        --running_count;
        ++run_count;
      });
    }
  });
  EXPECT_TRUE(group.Wait().ok());
  EXPECT_EQ(run_count, 600);
}

WEFT_TEST(GroupTest, FailedTryGoDoesNotMoveFunction) {
  WaitGroup release;
  release.Add();
  Group group;
  group.SetLimit(1);
  EXPECT_TRUE(group.TryGo([&] { release.Wait(); }));
  int result = 0;
  auto second_function = [&result, value = std::make_unique<int>(7)] { result = *value; };
  EXPECT_FALSE(group.TryGo(std::move(second_function)));
  release.Done();
  // NOLINTNEXTLINE(bugprone-use-after-move): a failed TryGo must not move from it
  SleepUntil([&] { return group.TryGo({.name = "later"}, std::move(second_function)); });
  EXPECT_TRUE(group.Wait().ok());
  EXPECT_EQ(result, 7);
}

WEFT_TEST(GroupTest, WorkSkippedForCancellationIsAnError) {
  WaitGroup release;
  release.Add();
  const CancelScope parent(Context::Background(), 1ms);
  Group group(parent.context());
  group.SetLimit(1);
  EXPECT_TRUE(group.TryGo([&] { release.Wait(); }));
  group.Go([] { ADD_FAILURE(); });
  release.Done();
  EXPECT_TRUE(absl::IsDeadlineExceeded(group.Wait()));
}

TEST(GroupDeathTest, NamesMisuse) {
  EXPECT_FATAL(Group().SetLimit(0), "would let nothing run");
  EXPECT_FATAL(weft::Run([] {
                 Group group;
                 group.Go(WaitForCancellation);
                 group.SetLimit(2);
               }),
               "while goroutines of the group are running");
}

}  // namespace
}  // namespace weft
