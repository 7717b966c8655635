#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/interposed.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"

namespace weft {
namespace {

using std::chrono::milliseconds;

std::uint32_t GetLockCount() { return CurrentThread().lock_count; }

TEST(LockWrappersTest, CountsStandardLocks) {
  std::mutex plain;
  std::recursive_mutex recursive;
  std::shared_mutex read_locked;
  std::shared_mutex write_locked;
  {
    const std::scoped_lock first(plain, recursive, write_locked);
    const std::scoped_lock again(recursive);
    const std::shared_lock reader(read_locked);
    EXPECT_EQ(GetLockCount(), 5U);
    std::thread([] { EXPECT_EQ(GetLockCount(), 0U); }).join();
  }
  EXPECT_EQ(GetLockCount(), 0U);
}

TEST(LockWrappersTest, AreInInterposedSection) {
  EXPECT_TRUE(internal::IsInterposed(reinterpret_cast<std::uintptr_t>(&pthread_mutex_unlock)));
  EXPECT_FALSE(internal::IsInterposed(reinterpret_cast<std::uintptr_t>(&testing::TempDir)));
}

TEST(LockWrappersTest, CountsCallOnce) {
  std::once_flag once;
  std::uint32_t count_inside = 0;
  std::call_once(once, [&] { count_inside = GetLockCount(); });
  EXPECT_EQ(count_inside, 1U);
  EXPECT_EQ(GetLockCount(), 0U);
}

TEST(LockWrappersTest, DoesNotCountFailedAttempt) {
  std::timed_mutex mutex;
  const std::scoped_lock lock(mutex);
  std::thread([&] {
    EXPECT_FALSE(mutex.try_lock());
    EXPECT_FALSE(mutex.try_lock_for(milliseconds(1)));
    EXPECT_FALSE(mutex.try_lock_until(std::chrono::system_clock::now()));
    EXPECT_EQ(GetLockCount(), 0U);
  }).join();
}

TEST(LockWrappersTest, ConditionWaitPreservesCount) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable().wait_for(lock, milliseconds(1));
  EXPECT_EQ(GetLockCount(), 1U);
}

TEST(LockWrappersTest, CountsSpinLocksAndStreams) {
  pthread_spinlock_t spin;
  pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
  pthread_spin_lock(&spin);
  flockfile(stdin);
  EXPECT_EQ(GetLockCount(), 2U);
  funlockfile(stdin);
  pthread_spin_unlock(&spin);
  EXPECT_EQ(GetLockCount(), 0U);
}

TEST(LockWrappersTest, CountsRobustMutexWhoseHolderDied) {
  void* list = nullptr;
  std::size_t size = 0;
  if (syscall(SYS_get_robust_list, 0, &list, &size) != 0) {
    GTEST_SKIP() << "robust futexes are unavailable";
  }
  const internal::ScopedTimeout timeout;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t mutex;
  ASSERT_EQ(pthread_mutex_init(&mutex, &attributes), 0);
  std::thread([&] { pthread_mutex_lock(&mutex); }).join();
  EXPECT_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
  EXPECT_EQ(GetLockCount(), 1U);
  pthread_mutex_consistent(&mutex);
  pthread_mutex_unlock(&mutex);
}

TEST(LockWrappersTest, NeverCountsBelowZero) {
  std::mutex mutex;
  mutex.lock();
  CurrentThread().lock_count = 0;  // This simulates a mutex that another thread locked.
  mutex.unlock();
  EXPECT_EQ(GetLockCount(), 0U);
}

}  // namespace
}  // namespace weft
