#include "weft/sync/semaphore.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Every third call has a deadline that is likely to pass during the wait.
void RunSemaphoreStressTest(int goroutine_count, int thread_count) {
  Semaphore semaphore(5);
  std::atomic<int> acquired_weight = 0;
  RunOnGoroutinesAndThreads(goroutine_count, thread_count, [&] {
    for (int i = 0; i < 300; ++i) {
      const int weight = 1 + (i % 5);
      const CancelScope scope(Context::Background(), i % 3 == 0 ? Duration(20us) : 1h);
      if (!semaphore.Acquire(scope.context(), weight).ok()) continue;
      EXPECT_LE(acquired_weight += weight, 5);
      if (i % 50 == 1) Yield();
      acquired_weight -= weight;
      semaphore.Release(weight);
    }
  });
  EXPECT_TRUE(semaphore.TryAcquire(5));
  EXPECT_FALSE(semaphore.TryAcquire());
}

WEFT_TEST(SemaphoreTest, NeverExceedsOrLosesCapacity) { RunSemaphoreStressTest(10, 1); }
TEST(SemaphoreTest, WorksOnThreadsWithNoRuntime) { RunSemaphoreStressTest(0, 3); }

WEFT_TEST(SemaphoreTest, LargeWeightBlocksSmallerOnesUntilCancelled) {
  Semaphore semaphore(3);
  semaphore.Acquire();
  const CancelScope scope(Context::Background());
  WaitGroup group;
  GoUntilParked(group,
                [&] { EXPECT_TRUE(absl::IsCancelled(semaphore.Acquire(scope.context(), 3))); });
  EXPECT_FALSE(semaphore.TryAcquire());
  GoUntilParked(group, [&] { semaphore.Acquire(); });
  GoUntilParked(group, [&] { semaphore.Acquire(); });
  scope.Cancel();
  group.Wait();
  semaphore.Release(3);
  EXPECT_TRUE(absl::IsCancelled(semaphore.Acquire(scope.context())));
  EXPECT_TRUE(semaphore.TryAcquire(3));
}

WEFT_TEST(SemaphoreTest, MayBeDestroyedAsSoonAsAcquireReturns) {
  for (int round = 0; round < 2000; ++round) {
    auto semaphore = std::make_unique<Semaphore>(INT64_MAX);
    ASSERT_TRUE(semaphore->TryAcquire(INT64_MAX));
    Go([semaphore = semaphore.get()] { semaphore->Release(); });
    semaphore->Acquire();
  }
}

TEST(SemaphoreTest, SkipsAbandonedWaiters) {
  static constinit Semaphore semaphore(2);
  semaphore.Acquire();
  weft::Run([] { GoUntilParked([] { semaphore.Acquire(2); }); });
  EXPECT_TRUE(semaphore.TryAcquire());
  semaphore.Release(2);
}

TEST(SemaphoreTest, PlainThreadProceedsBehindAbandonedWaiter) {
  Semaphore semaphore(10);
  std::atomic<bool> acquired = false;
  std::jthread thread;
  weft::Run([&] {
    semaphore.Acquire(1);
    GoUntilParked([&] { semaphore.Acquire(10); });
    thread = StartThreadUntilBlocked([&] { semaphore.Acquire(1), acquired = true; });
    EXPECT_FALSE(acquired);
  });
  SleepUntil([&] { return acquired.load(); });
  EXPECT_TRUE(semaphore.TryAcquire(8));
  EXPECT_FALSE(semaphore.TryAcquire(1));
}

TEST(SemaphoreDeathTest, NamesMisuse) {
  Semaphore semaphore(2);
  EXPECT_EQ(semaphore.Acquire(Context::Background(), 3),
            absl::InvalidArgumentError("cannot acquire 3 from a Semaphore whose capacity is 2"));
  EXPECT_FALSE(semaphore.TryAcquire(3));
  EXPECT_FATAL(semaphore.Acquire(3), "cannot acquire 3 from a Semaphore whose capacity is 2");
  EXPECT_FATAL(semaphore.Release(), "cannot release 1 to a Semaphore of which 0 is acquired");
  EXPECT_FATAL(semaphore.Acquire(-1), "negative Semaphore weight: -1");
  EXPECT_FATAL(semaphore.Release(-2), "negative Semaphore weight: -2");
  EXPECT_FATAL(Semaphore(-1), "negative Semaphore capacity: -1");
}

}  // namespace
}  // namespace weft
