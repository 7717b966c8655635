#include "weft/sync/rw_mutex.h"

#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <string>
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

bool CanLock(RWMutex& mutex) { return std::unique_lock(mutex, std::try_to_lock).owns_lock(); }
bool CanLockShared(RWMutex& mutex) { return std::shared_lock(mutex, std::try_to_lock).owns_lock(); }

// Every third lock has a deadline that is likely to pass during the wait.
void RunStressTest(int goroutine_count, int thread_count) {
  constexpr int kWriterWeight = 1000;
  RWMutex mutex;
  std::atomic<int> holder_sum = 0;
  RunOnGoroutinesAndThreads(goroutine_count, thread_count, [&] {
    for (int i = 0; i < 1000; ++i) {
      const CancelScope scope(Context::Background(), i % 3 == 0 ? Duration(20us) : 1h);
      if (i % 4 == 0) {
        if (!mutex.lock(scope.context()).ok()) continue;
        mutex.AssertHeld();
        EXPECT_EQ(holder_sum.fetch_add(kWriterWeight), 0);
        if (i % 100 == 0) Yield();
        holder_sum -= kWriterWeight;
        mutex.unlock();
      } else {
        if (!mutex.lock_shared(scope.context()).ok()) continue;
        mutex.AssertReaderHeld();
        EXPECT_LT(++holder_sum, kWriterWeight);
        if (i % 101 == 0) Yield();
        --holder_sum;
        mutex.unlock_shared();
      }
    }
  });
  EXPECT_TRUE(CanLock(mutex));
}

WEFT_TEST(RWMutexTest, ExcludesGoroutinesAndThreads) { RunStressTest(10, 2); }
TEST(RWMutexTest, WorksOnThreadsWithNoRuntime) { RunStressTest(0, 4); }

WEFT_TEST(RWMutexTest, ReadersHoldItConcurrently) {
  RWMutex mutex;
  WaitGroup all_locked;
  all_locked.Add(5);
  RunOnGoroutinesAndThreads(4, 1, [&] {
    const ReaderLock lock(mutex);
    EXPECT_FALSE(CanLock(mutex));
    all_locked.Done();
    all_locked.Wait();
  });
  const std::lock_guard lock(mutex);
  EXPECT_FALSE(CanLockShared(mutex));
}

WEFT_TEST(RWMutexTest, ReadersAndWritersAlternate) {
  RWMutex mutex;
  std::string order;
  const auto write = [&] {
    const std::lock_guard lock(mutex);
    order += 'w';
  };
  {
    WaitGroup group;
    const ReaderLock first(mutex);
    GoUntilParked(group, write);
    EXPECT_FALSE(CanLockShared(mutex));
    GoUntilParked(group, write);
    GoUntilParked(group, [&] {
      const ReaderLock lock(mutex);
      order += 'r';
    });
  }
  EXPECT_EQ(order, "wrw");
}

TEST(RWMutexTest, WriterIsOvertakenOnlyOnce) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    RWMutex mutex;
    bool acquired = false;
    WaitGroup group;
    std::unique_lock holder_lock(mutex);
    const internal::Goroutine& writer = GoUntilParked(group, [&] {
      const std::lock_guard lock(mutex);
      acquired = true;
    });
    holder_lock.unlock();
    holder_lock.lock();
    SleepUntil([&] { return acquired || IsParked(writer); });
    holder_lock.unlock();
    holder_lock.lock();
    EXPECT_TRUE(acquired);
  });
}

WEFT_TEST(RWMutexTest, CancelledWriterUnblocksReaders) {
  RWMutex mutex;
  const CancelScope scope(Context::Background());
  const ReaderLock first(mutex);
  WaitGroup group;
  GoUntilParked(group, [&] { EXPECT_TRUE(absl::IsCancelled(mutex.lock(scope.context()))); });
  GoUntilParked(group, [&] { const ReaderLock second(mutex); });
  scope.Cancel();
  group.Wait();
  EXPECT_TRUE(CanLockShared(mutex));
}

TEST(RWMutexTest, IsUsableAfterWritersAreAbandoned) {
  static constinit RWMutex mutex;
  const auto write = [] { const std::lock_guard lock(mutex); };
  weft::Run(MakeNonPreemptiveOptions(1), [&] {
    const std::lock_guard lock(mutex);
    GoUntilParked(write);
    GoUntilParked(write);
  });
  EXPECT_TRUE(CanLockShared(mutex));
  weft::Run([&] {
    WaitGroup group;
    const ReaderLock lock(mutex);
    GoUntilParked(group, write);
  });
  EXPECT_TRUE(CanLock(mutex));
}

// The unlock wakes the first writer, which is abandoned before it can retry.
TEST(RWMutexTest, PlainThreadWriterProceedsBehindAbandonedWriter) {
  RWMutex mutex;
  std::atomic<bool> acquired = false;
  const auto write = [&] {
    const std::lock_guard lock(mutex);
    acquired = true;
  };
  std::jthread writer;
  weft::Run(MakeNonPreemptiveOptions(1), [&] {
    const std::lock_guard lock(mutex);
    GoUntilParked(write);
    writer = StartThreadUntilBlocked(write);
    EXPECT_FALSE(acquired);
  });
  SleepUntil([&] { return acquired.load(); });
  writer.join();
  EXPECT_TRUE(CanLock(mutex));
}

// The mutex stays locked for reading, so no unlock can admit the second reader.
TEST(RWMutexTest, PlainThreadReaderProceedsBehindAbandonedWriter) {
  RWMutex mutex;
  std::atomic<bool> acquired = false;
  std::jthread reader;
  const ReaderLock first_lock(mutex);
  weft::Run([&] {
    GoUntilParked([&] { const std::lock_guard lock(mutex); });
    reader = StartThreadUntilBlocked([&] {
      const ReaderLock second_lock(mutex);
      acquired = true;
    });
    EXPECT_FALSE(acquired);
  });
  SleepUntil([&] { return acquired.load(); });
  reader.join();
  EXPECT_TRUE(CanLockShared(mutex));
}

void UnlockUnchecked(RWMutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex.unlock(); }
void UnlockSharedUnchecked(RWMutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex.unlock_shared(); }

TEST(RWMutexDeathTest, NamesMisuse) {
  RWMutex mutex;
  EXPECT_FATAL(UnlockUnchecked(mutex), "not locked for writing");
  EXPECT_FATAL(UnlockSharedUnchecked(mutex), "not locked for reading");
  EXPECT_FATAL(mutex.AssertReaderHeld(), "the mutex is not locked");
  {
    const std::shared_lock lock(mutex);
    EXPECT_FATAL(UnlockUnchecked(mutex), "not locked for writing");
    EXPECT_FATAL(mutex.AssertHeld(), "not locked for writing");
  }
  const std::unique_lock lock(mutex);
  EXPECT_FATAL(UnlockSharedUnchecked(mutex), "not locked for reading");
}

}  // namespace
}  // namespace weft
