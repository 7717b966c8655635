// Tests of resource limits and of the affinity mask.

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <stop_token>
#include <string>

#include "gtest/gtest.h"
#include "weft/base/start_thread.h"
#include "weft/base/test_util.h"
#include "weft/stack/testing/kernel.h"
#include "weft/testing/test_util.h"
#include "weft/tests/deployment/child_process.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Memory limits.

constexpr rlim_t kDataLimit = rlim_t{1} << 30;

void ParkUnderDataLimit(std::size_t stack_limit) {
  const internal::ScopedResourceLimit limit(RLIMIT_DATA, kDataLimit);
  weft::Run({.procs = 2, .stack_limit = stack_limit}, [] {
    const ScopedParkedGoroutines parked(8'000);
    EXPECT_EQ(NumGoroutines(), 8'001);
  });
}

TEST(DataLimit, AllowsGoroutinesWhoseStacksFit) {
  RunInChildProcess([] { ParkUnderDataLimit(16 << 10); });
}

TEST(DataLimitDeathTest, IsNamed) {
  EXPECT_FATAL(ParkUnderDataLimit(Options().stack_limit), "ulimit -d 1048576,");
}

// The setting belongs to the whole machine, so a file under a new root directory stands for it.
TEST(StrictOvercommitDeathTest, IsNamed) {
  const std::string root = testing::TempDir() + "/overcommit-root";
  std::filesystem::create_directories(root + "/proc/sys/vm");
  std::ofstream(root + "/proc/sys/vm/overcommit_memory") << "2\n";
  RunInChildProcess([&] { SkipUnless(chroot(root.c_str()) == 0, "permission to call chroot"); });
  if (IsSkipped()) return;
  const auto exhaust_memory = [&] {
    stack_testing::LimitAddressSpace(512 << 20);
    WEFT_CHECK(chroot(root.c_str()) == 0);
    weft::Run([] { WaitGroup().Go({.stack_limit = 1 << 30}, [] {}); });
  };
  EXPECT_FATAL(exhaust_memory(), "vm.overcommit_memory=2.*lower Options::stack_limit");
}

// Thread limits.

bool CanCreateThread() {
  pthread_t thread;
  int unused = 0;
  if (internal::StartHelperThread<[](int& /*unused*/) {}>(thread, unused) != 0) return false;
  pthread_join(thread, nullptr);
  return true;
}

// Checks that timers, cancellation callbacks and a lock holder run while blocked goroutines occupy
// every thread that the system allows. Each of them in turn is what ends the blocking.
void ExpectProgressWithoutNewThreads() {
  static constexpr int kBlockerCount = 200;
  const auto run_blockers = [](absl::FunctionRef<void()> block,
                               absl::FunctionRef<void()> once_exhausted) {
    std::atomic<int> started_count = 0;
    WaitGroup blockers;
    for (int i = 0; i < kBlockerCount; ++i) {
      blockers.Go([&] {
        ++started_count;
        block();
      });
    }
    for (int previous_count = -1; previous_count != started_count || previous_count == 0;) {
      previous_count = started_count;
      Sleep(100ms);
    }
    EXPECT_LT(started_count, kBlockerCount);
    once_exhausted();
    blockers.Wait();
    EXPECT_EQ(started_count, kBlockerCount);
  };

  std::array<int, 2> sockets;
  const auto receive = [&] {
    char byte;
    EXPECT_EQ(recv(sockets[0], &byte, 1, 0), 0);
  };
  const auto unblock = [&] { shutdown(sockets[1], SHUT_WR); };

  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
  run_blockers(receive, [&] {
    AfterFunc(1ms, unblock);
    receive();
  });

  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
  run_blockers(receive, [&] {
    const CancelScope scope(Context::Background(), 20ms);
    const std::stop_callback on_cancel(scope.context().stop_token(), unblock);
    receive();
  });

  std::mutex mutex;
  mutex.lock();
  run_blockers([&] { const std::lock_guard lock(mutex); }, [&] { mutex.unlock(); });
}

void RunWithThreadLimit(int procs, void (*limit_threads)()) {
  weft::Run({.procs = procs}, [&] {
    SleepUntil([] { return ReadStats().threads >= 4; });
    limit_threads();
    Sleep(1ms);  // The first children of a woken goroutine inherit its class.
    ExpectProgressWithoutNewThreads();
  });
}

using ThreadCreationFailure = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, ThreadCreationFailure, testing::Values(1, 2, 8));

TEST_P(ThreadCreationFailure, UnderProcessLimit) {
  RunInChildProcess([] {
    DropRootPrivileges();
    RunWithThreadLimit(GetParam(), [] {
      const rlimit limit{.rlim_cur = 1, .rlim_max = 1};
      ASSERT_EQ(setrlimit(RLIMIT_NPROC, &limit), 0);
      SkipUnless(!CanCreateThread(), "a user to whom RLIMIT_NPROC applies");
    });
  });
}

TEST_P(ThreadCreationFailure, UnderAddressSpaceLimit) {
  RunInChildProcess([] {
    // A starting thread could otherwise reserve an arena while the limit is being computed.
    mallopt(M_ARENA_MAX, 1);
    RunWithThreadLimit(GetParam(), [] { ASSERT_TRUE(stack_testing::LimitAddressSpace(60 << 20)); });
  });
}

// The affinity mask.

// Does what `taskset -a -p` does.
void SetAffinityOfAllThreads(const cpu_set_t& cpus) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    sched_setaffinity(std::stoi(task.path().filename()), sizeof cpus, &cpus);
  }
}

struct AffinityMasks {
  AffinityMasks() {
    SkipUnless(sched_getaffinity(0, sizeof all, &all) == 0 && CPU_COUNT(&all) > 1, "two CPUs");
    CPU_SET(sched_getcpu(), &single);
  }

  cpu_set_t all{};
  cpu_set_t single{};
};

TEST(DefaultProcs, FollowsAffinityMask) {
  RunInChildProcess([] {
    const AffinityMasks masks;
    unsetenv("WEFT_MAXPROCS");
    weft::Run([&] {
      const int initial_procs = Procs();
      SetAffinityOfAllThreads(masks.single);
      SleepUntil([] { return Procs() == 1; });
      SetAffinityOfAllThreads(masks.all);
      SleepUntil([&] { return Procs() == initial_procs; });
    });
  });
}

TEST(DefaultProcs, IsNotAppliedIfProgramSetsCount) {
  RunInChildProcess([] {
    const AffinityMasks masks;
    SetAffinityOfAllThreads(masks.single);
    const auto expect_count_to_stay = [] {
      for (const Time end = Now() + 1500ms; Now() < end; Sleep(10ms)) ASSERT_EQ(Procs(), 3);
    };
    weft::Run({.procs = 3}, expect_count_to_stay);
    setenv("WEFT_MAXPROCS", "3", /*replace=*/1);
    weft::Run(expect_count_to_stay);
  });
}

}  // namespace
}  // namespace weft
