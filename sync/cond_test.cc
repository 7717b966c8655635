#include "weft/sync/cond.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/context.h"
#include "weft/sync/rw_mutex.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

template <class Lock>
void RunRoundRobin(int goroutine_count, int thread_count) {
  constexpr int kRoundCount = 200;
  const int participant_count = goroutine_count + thread_count;
  Lock mutex;
  Cond cond;
  int step = 0;
  std::atomic<int> next_index = 0;
  RunOnGoroutinesAndThreads(goroutine_count, thread_count, [&] {
    const int index = next_index++;
    for (int round = 0; round < kRoundCount; ++round) {
      const std::lock_guard lock(mutex);
      cond.Wait(mutex, [&] { return step % participant_count == index; });
      ++step;
      cond.Broadcast();
    }
  });
  EXPECT_EQ(step, kRoundCount * participant_count);
}

WEFT_TEST(CondTest, LosesNoBroadcast) { RunRoundRobin<Mutex>(4, 1); }
WEFT_TEST(CondTest, WorksWithAnRWMutex) { RunRoundRobin<RWMutex>(4, 0); }
TEST(CondTest, WorksOnThreadsWithNoRuntime) { RunRoundRobin<Mutex>(0, 2); }

WEFT_TEST(CondTest, SignalWakesOnlyOldestWaiter) {
  Mutex mutex;
  Cond cond;
  std::atomic<int> last_woken = -1;
  std::vector<const internal::Goroutine*> waiters(4);
  WaitGroup group;
  cond.Signal();  // With no waiter, it has no effect.
  for (int i = 0; i < 4; ++i) {
    waiters[i] = &GoUntilParked(group, [&, i] {
      const std::lock_guard lock(mutex);
      cond.Wait(mutex);
      last_woken = i;
    });
  }
  for (int i = 0; i < 4; ++i) {
    cond.Signal();
    SleepUntil([&] { return last_woken == i; });
    for (int later = i + 1; later < 4; ++later) EXPECT_TRUE(IsParked(*waiters[later]));
  }
}

WEFT_TEST(CondTest, CancelledWaiterConsumesNoSignal) {
  for (int round = 0; round < 50; ++round) {
    Mutex mutex;
    Cond cond;
    const CancelScope scope(Context::Background());
    std::atomic<bool> second_was_signaled = false;
    WaitGroup group;
    GoUntilParked(group, [&] {
      const std::lock_guard lock(mutex);
      const absl::Status status = cond.Wait(scope.context(), mutex);
      EXPECT_TRUE(status.ok() || absl::IsCancelled(status));
      if (status.ok()) cond.Signal();
    });
    GoUntilParked(group, [&] {
      const std::lock_guard lock(mutex);
      cond.Wait(mutex);
      second_was_signaled = true;
    });
    group.Go([&] { scope.Cancel(); });
    if (round % 2 == 0) Yield();
    cond.Signal();
    SleepUntil([&] { return second_was_signaled.load(); });
  }
}

WEFT_TEST(CondTest, TimesOutHoldingTheMutex) {
  Mutex mutex;
  Cond cond;
  const CancelScope scope(Context::Background(), 1ms);
  const std::lock_guard lock(mutex);
  EXPECT_TRUE(absl::IsDeadlineExceeded(cond.Wait(scope.context(), mutex, [] { return false; })));
  mutex.AssertHeld();
  EXPECT_TRUE(cond.Wait(scope.context(), mutex, [] { return true; }).ok());
}

WEFT_TEST(CondTest, MayBeDestroyedRightAfterABroadcast) {
  Mutex mutex;
  auto cond = std::make_unique<Cond>();
  int woken_count = 0;
  WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    GoUntilParked(group, [&] {
      const std::lock_guard lock(mutex);
      cond->Wait(mutex);
      ++woken_count;
    });
  }
  cond->Broadcast();
  cond.reset();
  group.Wait();
  EXPECT_EQ(woken_count, 4);
}

TEST(CondDeathTest, NamesAnUnlockedMutex) {
  static constinit Cond cond;
  Mutex mutex;
  const auto wait = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { cond.Wait(mutex); };
  EXPECT_FATAL(wait(), "unlock of an unlocked Mutex");
}

}  // namespace
}  // namespace weft
