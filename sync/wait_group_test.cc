#include "weft/sync/wait_group.h"

#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <memory>
#include <stdexcept>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/context.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

int Fibonacci(int n) {
  if (n < 2) return n;
  int left = 0;
  WaitGroup group;
  group.Go([&] { left = Fibonacci(n - 1); });
  const int right = Fibonacci(n - 2);
  group.Wait();
  return left + right;
}

WEFT_TEST(WaitGroupTest, ForksAndJoins) { EXPECT_EQ(Fibonacci(18), 2584); }

WEFT_TEST(WaitGroupTest, ReleasesEveryWaiterOnlyAtZeroAndCanBeReused) {
  WaitGroup work;
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> released_count = 0;
    work.Add(3);
    WaitGroup waiters;
    for (int i = 0; i < 5; ++i) {
      GoUntilParked(waiters, [&] {
        work.Wait();
        ++released_count;
      });
    }
    work.Add(-2);
    Yield();
    EXPECT_EQ(released_count, 0);
    EXPECT_FALSE(work.TryWait());
    work.Done();
    waiters.Wait();
    EXPECT_EQ(released_count, 5);
    EXPECT_TRUE(work.TryWait());
  }
}

WEFT_TEST(WaitGroupTest, CountsAddsFromEveryThread) {
  std::atomic<int> run_count = 0;
  WaitGroup group;
  RunOnGoroutinesAndThreads(4, 2, [&] {
    for (int i = 0; i < 1000; ++i) group.Go([&] { ++run_count; });
  });
  group.Wait();
  EXPECT_EQ(run_count, 6000);
}

WEFT_TEST(WaitGroupTest, MayBeDestroyedAsSoonAsCounterIsZero) {
  for (int round = 0; round < 3000; ++round) {
    auto group = std::make_unique<WaitGroup>();
    int written = 0;
    group->Add();
    Go([&written, group = group.get()] {
      written = 1;
      group->Done();
    });
    if (round % 3 == 0) group->Wait();
    if (round % 3 == 1) YieldUntil([&] { return group->TryWait(); });
    group.reset();
    ASSERT_EQ(written, 1);
  }
}

WEFT_TEST(WaitGroupTest, DestroysClosuresBeforeCountingThemDone) {
  std::atomic<int> destroyed_count = 0;
  const auto slow_deleter = [&](int* value) {
    Sleep(1ms);
    delete value;
    ++destroyed_count;
  };
  using Owner = std::unique_ptr<int, decltype(slow_deleter)>;
  WaitGroup group;
  group.Go([owner = Owner(new int, slow_deleter)] {});
  group.Go({.name = "large"}, [owner = Owner(new int, slow_deleter),
                               large = std::array<char, 200>()] { EXPECT_EQ(large.back(), 0); });
  group.Wait();
  EXPECT_EQ(destroyed_count, 2);
}

WEFT_TEST(WaitGroupTest, DestroysGoroutineLocalsBeforeCountingThemDone) {
  struct Batch {
    ~Batch() {
      Sleep(std::chrono::milliseconds(1));
      ++*flush_count;
    }
    int* flush_count = nullptr;
  };
  GoroutineLocal<Batch> batch;
  int flush_count = 0;
  WaitGroup().Go([&] { batch->flush_count = &flush_count; });
  EXPECT_EQ(flush_count, 1);
}

WEFT_TEST(WaitGroupTest, DoesNotCountAGoroutineThatCouldNotStart) {
  struct ThrowsWhenMoved {
    ThrowsWhenMoved() = default;
    ThrowsWhenMoved(const ThrowsWhenMoved&) { throw std::runtime_error("cannot move"); }
    void operator()() const {}
  };
  WaitGroup group;
  EXPECT_THROW(group.Go(ThrowsWhenMoved()), std::runtime_error);
  EXPECT_TRUE(group.TryWait());
}

WEFT_TEST(WaitGroupTest, WaitEndsWithContext) {
  WaitGroup group;
  group.Add();
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(group.Wait(scope.context())));
  Go([&] { group.Done(); });
  const CancelScope long_scope(Context::Background(), 1h);
  EXPECT_TRUE(group.Wait(long_scope.context()).ok());
  EXPECT_TRUE(group.Wait(scope.context()).ok());
}

TEST(WaitGroupTest, WorksOnThreadsWithNoRuntime) {
  std::atomic<int> run_count = 0;
  RunOnGoroutinesAndThreads(0, 4, [&] { ++run_count; });
  EXPECT_EQ(run_count, 4);
}

TEST(WaitGroupTest, SkipsAbandonedWaitersAndCountsBeyondIntMax) {
  static constinit WaitGroup group;
  group.Add(INT_MAX);
  group.Add(INT_MAX);
  weft::Run([] { GoUntilParked([] { group.Wait(), ADD_FAILURE(); }); });
  weft::Run([] {
    Go([] { group.Add(-INT_MAX), group.Add(-INT_MAX); });
    group.Wait();
  });
  EXPECT_TRUE(group.TryWait());
}

TEST(WaitGroupDeathTest, NamesANegativeCounter) {
  WaitGroup group;
  EXPECT_FATAL(group.Done(), "negative WaitGroup counter");
  EXPECT_FATAL((group.Add(2), group.Add(INT_MIN)), "negative WaitGroup counter");
}

}  // namespace
}  // namespace weft
