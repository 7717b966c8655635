#include "weft/sync/mutex.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

#include "gtest/gtest.h"
#include "weft/scheduler/extension/priority.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

class Counter {
 public:
  void Increment(bool yield) {
    const std::lock_guard lock(mutex_);
    const int previous_value = value_;
    if (yield) Yield();
    value_ = previous_value + 1;
  }
  int value() {
    const std::lock_guard lock(mutex_);
    return value_;
  }

 private:
  Mutex mutex_;
  int value_ ABSL_GUARDED_BY(mutex_) = 0;
};

void LockAndUnlock(Mutex& mutex) { const std::lock_guard lock(mutex); }

bool IsFree(Mutex& mutex) { return std::unique_lock(mutex, std::try_to_lock).owns_lock(); }

WEFT_TEST(MutexTest, ExcludesGoroutinesAndThreads) {
  Counter counter;
  RunOnGoroutinesAndThreads(10, 2, [&] {
    for (int i = 0; i < 20'000; ++i) counter.Increment(i % 2000 == 0);
  });
  EXPECT_EQ(counter.value(), 12 * 20'000);
}

TEST(MutexTest, WorksOnThreadsWithNoRuntime) {
  Counter counter;
  RunOnGoroutinesAndThreads(0, 4, [&] {
    for (int i = 0; i < 20'000; ++i) counter.Increment(i % 2000 == 0);
  });
  EXPECT_EQ(counter.value(), 4 * 20'000);
}

WEFT_TEST(MutexTest, SupportsTryLockAndUnlockByAnotherGoroutine) {
  Mutex first;
  Mutex second;
  {
    const std::scoped_lock both(first, second);
    EXPECT_FALSE(IsFree(first));
  }
  WaitGroup().Go([lock = std::unique_lock(first)] {});
  EXPECT_TRUE(IsFree(first));
}

// The holder locks again before a woken waiter can run, so the waiter needs a handoff.
WEFT_TEST(MutexTest, HandsOffToStarvedWaiter) {
  Mutex mutex;
  std::atomic<int> acquisition_count = 0;
  std::unique_lock holder_lock(mutex);
  WaitGroup group;
  group.Go([&] {
    for (; acquisition_count < 5; ++acquisition_count) LockAndUnlock(mutex);
  });
  const auto hold_and_relock = [&] {
    Sleep(100us);
    holder_lock.unlock();
    holder_lock.lock();
  };
  RepeatUntil([&] { return acquisition_count == 5; }, hold_and_relock);
  EXPECT_FALSE(IsFree(mutex));
}

// Repeated use biases the inner lock, after which an unlock is only plain stores. Each round ends
// with such an unlock racing with a new waiter, and no later unlock could repair a lost wake-up.
WEFT_TEST(MutexTest, BiasedUnlockThatRacesWithWaiterWakesIt) {
  Mutex mutex;
  for (int round = 0; round < 100; ++round) {
    for (int i = 0; i < 2100; ++i) LockAndUnlock(mutex);
    std::atomic<bool> started = false;
    std::atomic<bool> acquired = false;
    WaitGroup group;
    std::unique_lock lock(mutex);
    group.Go([&] {
      started = true;
      LockAndUnlock(mutex);
      acquired = true;
    });
    for (const Time end_time = Now() + 100us; !started && Now() < end_time;) PreemptPoint();
    for (const Time end_time = Now() + (round * 50ns); Now() < end_time;) PreemptPoint();
    lock.unlock();
    SleepUntil([&] { return acquired.load(); });
  }
  EXPECT_TRUE(IsFree(mutex));
}

WEFT_TEST(MutexTest, PinnedWaitersDoNotBlockSleepingHolder) {
  Mutex mutex;
  int entry_count = 0;
  std::unique_lock lock(mutex);
  WaitGroup group;
  for (int i = 0; i < 4 * Procs(); ++i) {
    GoUntilParked(group, [&] {
      const ThreadPin pin;
      const std::lock_guard inner(mutex);
      ++entry_count;
    });
  }
  Sleep(2ms);  // The holder needs a thread to resume on, and every waiter occupies one.
  lock.unlock();
  group.Wait();
  EXPECT_EQ(entry_count, 4 * Procs());
}

WEFT_TEST(MutexTest, MayBeDestroyedByLastHolder) {
  struct Shared {
    Mutex mutex;
    int reference_count = 3;
  };
  std::atomic<int> deletion_count = 0;
  WaitGroup group;
  for (int round = 0; round < 2000; ++round) {
    auto* shared = new Shared;
    for (int i = 0; i < 3; ++i) {
      group.Go([&deletion_count, shared] {
        shared->mutex.lock();
        Yield();
        const bool is_last = --shared->reference_count == 0;
        shared->mutex.unlock();
        if (is_last) delete shared, ++deletion_count;
      });
    }
  }
  group.Wait();
  EXPECT_EQ(deletion_count, 2000);
}

WEFT_TEST(MutexTest, TimedOutWaitersLoseNoWakeUp) {
  Mutex mutex;
  std::atomic<int> success_count = 0;
  int entry_count = 0;
  RunOnGoroutinesAndThreads(8, 1, [&] {
    for (int i = 0; i < 200; ++i) {
      const CancelScope scope(Context::Background(), i % 2 == 0 ? Duration(i * 1us) : 1h);
      if (!mutex.lock(scope.context()).ok()) continue;
      mutex.AssertHeld();
      if (++entry_count % 16 == 0) Sleep(50us);
      mutex.unlock();
      ++success_count;
    }
  });
  EXPECT_EQ(entry_count, success_count);
  EXPECT_GE(entry_count, 9 * 100);
}

WEFT_TEST(MutexTest, CancelledWaitDoesNotAcquire) {
  Mutex mutex;
  const CancelScope scope(Context::Background());
  {
    const std::lock_guard lock(mutex);
    WaitGroup group;
    GoUntilParked(group, [&] { EXPECT_TRUE(absl::IsCancelled(mutex.lock(scope.context()))); });
    scope.Cancel();
  }
  EXPECT_TRUE(absl::IsCancelled(mutex.lock(scope.context())));
  EXPECT_TRUE(IsFree(mutex));
}

WEFT_TEST(MutexTest, ReportsHolderOfAwaitedMutex) {
  Mutex mutex;
  WaitGroup group;
  const std::lock_guard lock(mutex);
  const internal::Goroutine& waiter = GoUntilParked(group, [&] { LockAndUnlock(mutex); });
  EXPECT_EQ(internal::GetAwaitedMutexHolderId(waiter), GoroutineId());
  EXPECT_EQ(internal::GetAwaitedMutexHolderId(*internal::CurrentGoroutine()), 0);
}

// Ends a runtime in which a waiter has been woken and has not run yet. With `starved`, the mutex
// has also been handed off to that waiter.
void AbandonWokenWaiter(Mutex& mutex, bool starved, absl::FunctionRef<void()> before_unlock) {
  Run(MakeNonPreemptiveOptions(1), [&] {
    std::unique_lock lock(mutex);
    const internal::Goroutine& first = GoUntilParked([&] { LockAndUnlock(mutex); });
    GoUntilParked([&] { LockAndUnlock(mutex); });
    if (starved) {
      Sleep(2ms);  // This exceeds the starvation threshold.
      lock.unlock();
      lock.lock();
      SleepUntil([&] { return IsParked(first); });
    }
    before_unlock();
  });
}

TEST(MutexTest, IsUsableAfterWaitersAreAbandoned) {
  for (const bool starved : {false, true}) {
    Mutex mutex;
    AbandonWokenWaiter(mutex, starved, [] {});
    EXPECT_TRUE(IsFree(mutex));
    weft::Run([&] {
      std::atomic<bool> acquired = false;
      WaitGroup group;
      std::unique_lock lock(mutex);
      GoUntilParked(group, [&] { LockAndUnlock(mutex), acquired = true; });
      EXPECT_FALSE(acquired);
      lock.unlock();
      SleepUntil([&] { return acquired.load(); });
    });
  }
}

TEST(MutexTest, PlainThreadProceedsBehindAbandonedWaiter) {
  for (const bool starved : {false, true}) {
    Mutex mutex;
    std::atomic<bool> acquired = false;
    std::jthread thread;
    AbandonWokenWaiter(mutex, starved, [&] {
      thread = StartThreadUntilBlocked([&] { LockAndUnlock(mutex), acquired = true; });
      EXPECT_FALSE(acquired);
    });
    SleepUntil([&] { return acquired.load(); });
    EXPECT_TRUE(IsFree(mutex));
  }
}

// Without priority inheritance the holder would run only after most of the background jobs.
TEST(MutexTest, WaiterLendsPriorityToBackgroundHolder) {
  if (!internal::kHasPriorities) GTEST_SKIP() << "the queue policy has no priorities";
  for (const int procs : {1, 2, 8}) {
    weft::Run(MakeNonPreemptiveOptions(procs), [] {
      constexpr int kJobCount = 20'000;
      constexpr GoOptions kBackground = {.priority = Priority::kBackground};
      Mutex mutex;
      std::atomic<bool> is_held = false;
      std::atomic<bool> stop = false;
      std::atomic<int> started_count = 0;
      WaitGroup group;
      group.Go(kBackground, [&] {
        const std::lock_guard lock(mutex);
        for (int i = 0; i < kJobCount; ++i) {
          group.Go([&] {
            ++started_count;
            if (!stop) SpinFor(500us);
          });
        }
        is_held = true;
        Yield();
      });
      SleepUntil([&] { return is_held.load(); });
      LockAndUnlock(mutex);
      EXPECT_LT(started_count, kJobCount / 2);
      stop = true;
    });
  }
}

void UnlockUnchecked(Mutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex.unlock(); }

TEST(MutexDeathTest, NamesMisuse) {
  static constinit Mutex mutex;
  EXPECT_FATAL(UnlockUnchecked(mutex), "unlock of an unlocked Mutex");
  EXPECT_FATAL(mutex.AssertHeld(), "the mutex is not locked");
}

}  // namespace
}  // namespace weft
