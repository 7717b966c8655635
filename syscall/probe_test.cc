#include "weft/syscall/probe.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <future>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/deny_syscalls.h"
#include "weft/base/note.h"
#include "weft/base/sanitizer.h"
#include "weft/base/test_util.h"

namespace weft::internal {
namespace {

using State = ThreadProbe::State;

// A thread that waits on a futex until `deadline`, or until this object is destroyed.
class SleepingThread {
 public:
  explicit SleepingThread(Nanos deadline) {
    std::promise<ThreadProbe> started;
    auto future = started.get_future();
    thread_ = std::jthread([this, deadline, started = std::move(started)]() mutable {
      pthread_setname_np(pthread_self(), "a) R (b");  // This name resembles a state field.
      started.set_value(ThreadProbe());
      note_.Sleep(deadline);
    });
    probe_ = future.get();
    WaitUntil([this] { return probe_.ReadState() == State::kAsleep; });
  }
  ~SleepingThread() { note_.Wake(); }

  const ThreadProbe& probe() const { return probe_; }

 private:
  Note note_;
  ThreadProbe probe_;
  std::jthread thread_;
};

TEST(ThreadProbeTest, ReportsRunningThread) {
  const ThreadProbe probe;
  EXPECT_EQ(probe.id(), gettid());
  EXPECT_EQ(probe.ReadState(), State::kRunning);
  EXPECT_FALSE(probe.WaitsForever());
  const Nanos before = probe.CpuTime();
  EXPECT_GT(before, 0);
  WaitUntil([&] { return probe.CpuTime() > before; });
}

TEST(ThreadProbeTest, ReportsUntimedWaitWithConstantCpuTime) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "under TSan every wait has a timeout";
  const SleepingThread sleeper(kNever);
  WaitUntil([&] {
    const Nanos before = sleeper.probe().CpuTime();
    return sleeper.probe().WaitsForever() && sleeper.probe().CpuTime() == before;
  });
  EXPECT_NE(sleeper.probe().id(), gettid());
}

TEST(ThreadProbeTest, WaitsForeverIsFalseForTimedWait) {
  const SleepingThread sleeper(MonotonicNow() + (3600 * kSecond));
  // This skips any lock wait that precedes the timed one.
  WaitUntil([&] { return !sleeper.probe().WaitsForever(); });
  EXPECT_FALSE(sleeper.probe().WaitsForever());
}

TEST(ThreadProbeTest, WaitsForeverIsFalseForSharedFutex) {
  auto* const shared = static_cast<sem_t*>(
      mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(sem_init(shared, /*pshared=*/1, 0), 0);
  std::atomic<const ThreadProbe*> probe = nullptr;
  const std::jthread waiter([&] {
    const ThreadProbe own_probe;
    probe = &own_probe;
    sem_wait(shared);
  });
  WaitUntil([&] {
    return probe != nullptr && probe.load()->ReadState() == State::kAsleep &&
           !probe.load()->WaitsForever();
  });
  EXPECT_FALSE(probe.load()->WaitsForever());
  sem_post(shared);
}

TEST(ThreadProbeTest, ReportsUnknownForExitedThread) {
  const ThreadProbe probe = SleepingThread(kNever).probe();
  WaitUntil([&] { return probe.CpuTime() == 0; });
  errno = EDOM;
  EXPECT_EQ(probe.ReadState(), State::kUnknown);
  EXPECT_EQ(probe.CpuTime(), 0);
  EXPECT_EQ(errno, EDOM);
}

TEST(ThreadProbeTest, CountsThreads) {
  // A sanitizer starts a background thread together with the first thread.
  const SleepingThread first(kNever);
  // A thread is still counted briefly after it has been joined, so this retries.
  WaitUntil([] {
    const int before = CountThreads();
    const std::array<SleepingThread, 2> more = {SleepingThread(kNever), SleepingThread(kNever)};
    return CountThreads() == before + 2;
  });
  EXPECT_GE(CountThreads(), 2);
}

TEST(ThreadProbeTest, ReportsOnlyCpuTimeWithoutProc) {
  if (!CanDenySyscalls()) GTEST_SKIP() << "seccomp is unavailable";
  const SleepingThread sleeper(kNever);
  std::thread([&] {
    DenySyscalls({SYS_openat, SYS_newfstatat, SYS_statx});
#ifdef SYS_stat
    DenySyscalls({SYS_stat});
#endif
    EXPECT_EQ(sleeper.probe().ReadState(), State::kUnknown);
    EXPECT_FALSE(sleeper.probe().WaitsForever());
    EXPECT_EQ(CountThreads(), -1);
    EXPECT_GT(sleeper.probe().CpuTime(), 0);
  }).join();
}

TEST(ThreadProbeTest, ReportsUnknownWhenOutOfDescriptors) {
  State state{};
  int thread_count = 0;
  {
    const ScopedResourceLimit limit(RLIMIT_NOFILE, 0);
    state = ThreadProbe().ReadState();
    thread_count = CountThreads();
  }
  EXPECT_EQ(state, State::kUnknown);
  EXPECT_GE(thread_count, 1);
}

}  // namespace
}  // namespace weft::internal
