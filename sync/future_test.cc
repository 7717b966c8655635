#include "weft/sync/future.h"

#include <array>
#include <atomic>
#include <chrono>
#include <coroutine>
#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/case_list.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/select.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

int Fibonacci(int n) {
  if (n < 2) return n;
  Future<int> left = Async([n] { return Fibonacci(n - 1); });
  return Fibonacci(n - 2) + left.Get();
}

WEFT_TEST(FutureTest, CarriesValuesReferencesAndExceptions) {
  EXPECT_EQ(Fibonacci(15), 610);
  EXPECT_EQ(*Async([value = std::make_unique<int>(3)]() mutable { return std::move(value); }).Get(),
            3);
  int target = 0;
  EXPECT_EQ(&Async({.name = "reference"}, [&]() -> int& { return target; }).Get(), &target);
  EXPECT_THROW(Async([] { throw std::out_of_range("thrown"); }).Get(), std::out_of_range);
}

WEFT_TEST(FutureTest, DestroyingOrAssigningWaits) {
  std::atomic<int> finished_count = 0;
  const auto work = [&] {
    Sleep(1ms);
    ++finished_count;
  };
  {
    std::vector<Future<void>> futures(1);
    futures[0] = Async(work);
    futures[0] = Async(work);
    EXPECT_GE(finished_count, 1);
    futures.push_back(Async(work));
  }
  EXPECT_EQ(finished_count, 3);
}

WEFT_TEST(FutureTest, TimedOutGetKeepsResult) {
  WaitGroup release;
  release.Add();
  Future<int> future = Async([&] {
    release.Wait();
    return 7;
  });
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(future.Get(scope.context()).status()));
  EXPECT_FALSE(future.ready());
  release.Done();
  future.Wait();
  EXPECT_TRUE(future.ready());
  EXPECT_EQ(future.Get(scope.context()), absl::StatusOr<int>(7));
  EXPECT_FALSE(future.valid());
}

WEFT_TEST(FutureTest, StatusesDoNotNest) {
  const Context context = Context::Background();
  const auto get_result = [&](auto future) { return future.Get(context); };
  EXPECT_EQ(get_result(Async([] {})), absl::OkStatus());
  EXPECT_EQ(get_result(Async([] { return absl::DataLossError("x"); })), absl::DataLossError("x"));
  EXPECT_EQ(*get_result(Async([] { return absl::StatusOr<int>(1); })), 1);
}

template <class F>
concept CanGetWithContext =
    requires(F&& future) { std::forward<F>(future).Get(Context::Background()); };
static_assert(CanGetWithContext<Future<int>&> && !CanGetWithContext<Future<int>>);

WEFT_TEST(FutureTest, ContextEndsWithTheParentOrTheFuture) {
  const auto wait_for_end = [](const Context& context) {
    context.Wait();
    return context.status();
  };
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Async(scope.context(), wait_for_end).Get()));

  absl::Status status;
  {
    const Future<void> future =
        Async({.name = "cancelled"}, Context::Background(),
              [&](const Context& context) { status = wait_for_end(context); });
  }
  EXPECT_TRUE(absl::IsCancelled(status));
}

WEFT_TEST(FutureTest, CarriesALargeResult) {
  const auto make_array = [] { return std::array<int, 100>{1, 2, 3}; };
  EXPECT_EQ(Async({}, make_array).Get(), make_array());
}

TEST(FutureTest, ResultOutlivesTheRuntime) {
  Future<int> future;
  weft::Run([&] {
    future = Async([] { return 5; });
    future.Wait();
  });
  EXPECT_EQ(future.Get(), 5);
}

TEST(FutureTest, WorksFromAPlainThread) {
  const Runtime runtime;
  EXPECT_NE(Async(GoroutineId).Get(), 0);
}

TEST(FutureDeathTest, NamesASecondGet) {
  EXPECT_FATAL(weft::Run([] {
                 Future<void> future = Async([] {});
                 future.Get();
                 future.Get();
               }),
               "use of an empty Future");
}

WEFT_TEST(FutureTest, SelectTakesResultOnlyWhenItIsReady) {
  const Chan<int> input;
  Future<std::unique_ptr<int>> future = Async([&] { return std::make_unique<int>(*input.Recv()); });
  const auto get_value = [](std::unique_ptr<int> value) { return *value; };
  const auto get_zero = [] { return 0; };
  EXPECT_EQ(Select(OnReady(future, get_value), Otherwise(get_zero)), 0);
  EXPECT_EQ(Select(OnReady(future, get_value), OnTimeout(1ms, get_zero)), 0);
  WaitGroup selector;
  GoUntilParked(selector, [&] { EXPECT_EQ(Select(OnReady(future, get_value)), 7); });
  input.Send(7);
  selector.Wait();
  EXPECT_FALSE(future.valid());
  EXPECT_EQ(Select(OnReady(future, get_value), Otherwise(get_zero)), 0);

  Future<void> failing = Async([] { throw std::out_of_range("thrown"); });
  EXPECT_THROW(Select(OnReady(failing, [] {})), std::out_of_range);
}

WEFT_TEST(FutureTest, SelectRacesWithCompletion) {
  RunOnGoroutinesAndThreads(4, 1, [] {
    for (int round = 0; round < 200; ++round) {
      Future<int> first = Async([] { return 1; });
      Future<int> second = Async([] { return 2; });
      int sum = 0;
      const auto add = [&](int value) { sum += value; };
      while (first.valid() || second.valid()) Select(OnReady(first, add), OnReady(second, add));
      EXPECT_EQ(sum, 3);
    }
  });
}

WEFT_TEST(FutureTest, CaseListRemovesChosenFutures) {
  int sum = 0;
  CaseList<> cases;
  for (int index = 1; index <= 10; ++index) {
    cases.Add(OnReady(Async([index] { return index; }), [&](int value) { sum += value; }));
  }
  while (!cases.empty()) Select(cases);
  EXPECT_EQ(sum, 55);
}

// A coroutine that starts at once, and destroys itself when it ends.
struct DetachedCoroutine {
  // NOLINTNEXTLINE(readability-identifier-naming): the language requires the name
  struct promise_type {
    DetachedCoroutine get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };

  std::coroutine_handle<> handle;
};

DetachedCoroutine AddOneInCoroutine(Chan<int> input, Chan<int> output) {
  int sum = co_await Async([&] { return *input.Recv(); });
  Future<void> failing = Async([] { throw std::out_of_range("thrown"); });
  failing.Wait();
  try {
    co_await failing;
  } catch (const std::out_of_range&) {
    ++sum;
  }
  output.Send(sum);
}

WEFT_TEST(FutureTest, CoAwaitSuspendsWithoutBlockingCaller) {
  const Chan<int> input;
  const Chan<int> output;
  AddOneInCoroutine(input, output);
  input.Send(41);
  EXPECT_EQ(output.Recv(), 42);
}

TEST(FutureDeathTest, ReportsDestructionOfSuspendedCoroutine) {
  EXPECT_FATAL(weft::Run([] { AddOneInCoroutine({}, {}).handle.destroy(); }),
               "suspended in co_await");
}

}  // namespace
}  // namespace weft
