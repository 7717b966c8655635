#include "weft/sync/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

std::int64_t ComputeFibonacci(int n) {
  if (n < 2) return n;
  std::int64_t left = 0;
  std::int64_t right = 0;
  ParallelInvoke([&] { left = ComputeFibonacci(n - 1); }, [&] { right = ComputeFibonacci(n - 2); });
  return left + right;
}

WEFT_TEST(ParallelInvoke, Nests) { EXPECT_EQ(ComputeFibonacci(20), 6'765); }

WEFT_TEST(ParallelInvoke, BodiesMayWaitForEachOther) {
  const Chan<int> first;
  const Chan<int> second;
  int result = 0;
  ParallelInvoke([&] { result = *second.Recv(); }, [&] { second.Send(*first.Recv() + 1); },
                 [&] { first.Send(1); });
  EXPECT_EQ(result, 2);
}

WEFT_TEST(ParallelInvoke, RethrowsTheFirstExceptionAfterEveryBodyHasEnded) {
  WaitGroup unwinding;
  unwinding.Add();
  bool has_ended = false;
  try {
    ParallelInvoke(
        [&] {
          unwinding.Wait();
          has_ended = true;
          throw std::runtime_error("second");
        },
        [] { throw std::runtime_error("first"); }, [&] { Sleep(20ms), unwinding.Done(); });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "first");
    EXPECT_TRUE(has_ended);
  }
}

WEFT_TEST(ParallelInvoke, ReturnsAnError) {
  EXPECT_EQ(ParallelInvoke([] {}, [] { return absl::NotFoundError("key"); }),
            absl::NotFoundError("key"));
}

WEFT_TEST(ParallelInvoke, ForkedBodyInheritsLocals) {
  static InheritedLocal<int> request_id;
  request_id.Set(7);
  const Chan<int> seen;
  ParallelInvoke([&] { EXPECT_EQ(seen.Recv(), 7); }, [&] { seen.Send(*request_id); });
}

WEFT_TEST(ParallelFor, VisitsEachIndexOnce) {
  for (const int count : {1, 2, 3, 100, 100'003}) {
    std::vector<int> visit_counts(count);
    ParallelFor(-5, count - 5, [&](int index) { ++visit_counts[index + 5]; });
    ParallelFor(0, visit_counts.size(), [&](std::size_t index) { ++visit_counts[index]; });
    ParallelFor(visit_counts, [](int& visit_count) { ++visit_count; });
    EXPECT_TRUE(ParallelFor(Context::Background(), visit_counts, [](int& visit_count) {
                  ++visit_count;
                }).ok());
    EXPECT_EQ(std::ranges::count(visit_counts, 4), count);
  }
}

WEFT_TEST(ParallelFor, HandlesTheLimitsOfItsIndexType) {
  std::atomic<int> sum = 0;
  ParallelFor(std::int8_t{-128}, std::int8_t{127}, [&](std::int8_t index) { sum += index; });
  EXPECT_EQ(sum, -128 - 127);
}

TEST(ParallelFor, EmptyOrReversedRangeDoesNothing) {
  const auto fail = [](auto index) { ADD_FAILURE() << index; };
  ParallelFor(3, 3, fail);
  ParallelFor(3, -3, fail);
  ParallelFor(std::size_t{3}, -1, fail);
  EXPECT_EQ(ParallelReduce(5, 0, 42, std::identity(), std::plus()), 42);
}

WEFT_TEST(ParallelFor, IterationsThatWaitRunConcurrently) {
  constexpr int kCount = 500;
  WaitGroup barrier;
  barrier.Add(kCount);
  std::atomic<int> passed_count = 0;
  ParallelFor(0, kCount, [&](int /*index*/) {
    barrier.Done();
    barrier.Wait();
    ++passed_count;
  });
  EXPECT_EQ(passed_count, kCount);
}

WEFT_TEST(ParallelFor, StopsAfterAFailureOrCancellation) {
  constexpr std::int64_t kEndless = std::int64_t{1} << 60;
  EXPECT_THROW(
      ParallelFor(0, kEndless, [](std::int64_t /*index*/) { throw std::runtime_error("body"); }),
      std::runtime_error);
  EXPECT_EQ(
      ParallelFor(0, kEndless, [](std::int64_t /*index*/) { return absl::AbortedError("body"); }),
      absl::AbortedError("body"));
  const CancelScope scope(Context::Background(), 5ms);
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(ParallelFor(scope.context(), 0, kEndless, [](std::int64_t index) {
        [[maybe_unused]] const volatile std::int64_t copy = index;
      })));
}

WEFT_TEST(ParallelReduce, CombinesInOrder) {
  const auto to_letter = [](int index) {
    return std::string(1, static_cast<char>('a' + (index % 26)));
  };
  std::string expected;
  for (int i = 0; i < 5'000; ++i) expected += to_letter(i);
  EXPECT_EQ(ParallelReduce(0, 5'000, std::string(), to_letter, std::plus()), expected);
}

WEFT_TEST(ParallelReduce, NestsAndReportsCancellation) {
  const auto sum_row = [](int row) {
    return ParallelReduce(0, row, 0, std::identity(), std::plus());
  };
  const CancelScope scope(Context::Background());
  EXPECT_EQ(ParallelReduce(scope.context(), 0, 100, 0, sum_row, std::plus()).value_or(0), 161'700);
  scope.Cancel();
  EXPECT_TRUE(
      absl::IsCancelled(ParallelReduce(scope.context(), 0, 100, 0, sum_row, std::plus()).status()));
}

TEST(Parallel, WorksOnAPlainThread) {
  const Runtime runtime({.procs = 2});
  EXPECT_EQ(ComputeFibonacci(15), 610);
  EXPECT_EQ(ParallelReduce(0, 1'000, 0, std::identity(), std::plus()), 499'500);
  EXPECT_THROW(ParallelInvoke([] {}, [] { throw std::runtime_error("body"); }), std::runtime_error);
}

TEST(Parallel, RuntimeEndsWhileBodiesWait) {
  for (int round = 0; round < 2; ++round) {
    weft::Run({.procs = 2}, [] {
      const auto wait_forever = [](int /*index*/) { Context::Background().Wait(); };
      GoUntilParked([=] { ParallelFor(0, 100, wait_forever); });
      EXPECT_EQ(ComputeFibonacci(10), 55);
    });
  }
}

[[gnu::noinline]] void RecurseWithoutEnd(int depth) {
  if (depth >= 0) ParallelInvoke([=] { RecurseWithoutEnd(depth + 1); }, [] {});
}

TEST(ParallelDeathTest, ReportsMisuse) {
  EXPECT_DEATH(ParallelFor(-1, std::size_t{3}, [](std::size_t /*index*/) {}), "begins at -1");
  EXPECT_DEATH(ParallelInvoke([] {}, [] {}), "no runtime alive");
  EXPECT_DEATH(weft::Run([] { RecurseWithoutEnd(0); }), "stack overflow");
}

}  // namespace
}  // namespace weft
