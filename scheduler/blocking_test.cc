#include "weft/scheduler/blocking.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <future>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/deny_syscalls.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/syscall/probe.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Blocks the threads of `goroutine_count` goroutines until all have arrived. Without
// `use_blocking`, the runtime must detect that they are blocked.
void BlockAllAtBarrier(int goroutine_count, bool use_blocking) {
  std::vector<std::promise<void>> promises(goroutine_count);
  std::atomic<int> arrival_count = 0;
  RunInParallel(goroutine_count, [&](int i) {
    const std::future<void> future = promises[i].get_future();
    if (++arrival_count == goroutine_count) {
      for (std::promise<void>& promise : promises) promise.set_value();
    }
    use_blocking ? Blocking([&] { future.wait(); }) : future.wait();
  });
  EXPECT_EQ(arrival_count, goroutine_count);
}

WEFT_TEST(Blocking, ReturnsThrowsAndKeepsErrnoAndTheThread) {
  RunInParallel(20, [](int i) {
    const pid_t thread_id = gettid();
    EXPECT_EQ(Blocking([&] { return usleep(3000), errno = 500 + i; }), 500 + i);
    EXPECT_EQ(errno, 500 + i);
    EXPECT_THROW(Blocking([] { throw std::runtime_error("no"); }), std::runtime_error);
    Blocking([] { Blocking([] { Sleep(1ms); }); });
    EXPECT_EQ(gettid(), thread_id);
  });
}

TEST(Blocking, WorksOnAPlainThread) {
  EXPECT_EQ(Blocking([] { return 3; }), 3);
}

WEFT_TEST(Blocking, BlockedThreadReleasesProcessor) {
  BlockAllAtBarrier(4 * Procs(), /*use_blocking=*/true);
  BlockAllAtBarrier(4 * Procs(), /*use_blocking=*/false);
}

WEFT_TEST(Blocking, TimersFireWhileAllThreadsAreBlocked) {
  std::promise<void> ticks_finished;
  const std::shared_future<void> future = ticks_finished.get_future().share();
  std::atomic<int> blocked_count = 0;
  std::atomic<int> tick_count = 0;
  const int blocker_count = 2 * Procs();
  Go([&] {
    SleepUntil([&] { return blocked_count == blocker_count; });
    for (; tick_count < 10; ++tick_count) Sleep(1ms);
    ticks_finished.set_value();
  });
  RunInParallel(blocker_count, [&](int /*i*/) {
    ++blocked_count;
    future.wait();
    EXPECT_EQ(tick_count, 10);
  });
  WaitForOtherGoroutines();
}

void MakeShortCalls() {
  std::atomic<int> call_count = 0;
  RunInParallel(1000, [&](int /*i*/) { call_count += usleep(200) == 0 ? 1 : 0; });
  EXPECT_EQ(call_count, 1000);
}

TEST(Threads, CallsQueueAtTheLimit) {
  const int initial_count = CountThreads();
  RunAtEachProcs({.max_threads = 32}, [&] {
    MakeShortCalls();
    EXPECT_LE(CountThreads(), initial_count + 32 + 4);
  });
}

TEST(ThreadsDeathTest, CallsQueueWhenThreadCreationFails) {
  const auto main = [] {
    // From here on, pthread_create fails because it cannot map the stack.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << 50);
    pthread_setattr_default_np(&attributes);
    MakeShortCalls();
    return testing::Test::HasFailure() ? 1 : 0;
  };
  EXPECT_EXIT(Main(main), testing::ExitedWithCode(0), "");
}

TEST(ThreadsDeathTest, DeadlockAtLimitIsReported) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan's own thread disables deadlock detection";
  // It runs on one processor, so that the main goroutine is not left polling.
  const auto main = [] {
    static std::promise<void> unfulfilled;
    const std::shared_future<void> future = unfulfilled.get_future().share();
    for (int i = 0; i < 10; ++i) Go([future] { future.wait(); });
    future.wait();
  };
  EXPECT_DEATH(Main({.procs = 1, .max_threads = 4}, main), "all 4 threads.*Options::max_threads");
}

TEST(ThreadsDeathTest, TimerDoesNotHideDeadlockAtLimit) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan's own thread disables deadlock detection";
  const auto main = [] {
    Go([] { Sleep(1h); });
    Yield();
    std::promise<void> unfulfilled;
    const std::shared_future<void> future = unfulfilled.get_future();
    for (int i = 0; i < 3; ++i) Go([future] { future.wait(); });
    future.wait();
  };
  EXPECT_DEATH(Main({.procs = 1, .max_threads = 2}, main), "all 2 threads");
}

TEST(Threads, ParkAfterBurstAndAreReused) {
  RunAtEachProcs({}, [] {
    BlockAllAtBarrier(500, /*use_blocking=*/true);
    const auto count_context_switches = [] {
      rusage usage{};
      getrusage(RUSAGE_SELF, &usage);
      return usage.ru_nvcsw;
    };
    // Wait until the threads are idle, which takes longer on a loaded machine.
    SleepUntil([&] {
      const auto initial_count = count_context_switches();
      Sleep(300ms);
      return count_context_switches() - initial_count < 15;
    });
    const int thread_count = CountThreads();
    BlockAllAtBarrier(500, /*use_blocking=*/true);
    EXPECT_LE(CountThreads(), thread_count + 8);
  });
}

// Makes each kind of call that a signal could interrupt.
void MakeInterruptibleCalls() {
  std::array<int, 2> fds{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()), 0);
  const timeval timeout = {.tv_sec = 0, .tv_usec = 300};
  setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  std::vector<char> megabyte(1 << 20);
  std::jthread reader([&] {
    for (std::array<char, 1 << 16> buffer; read(fds[1], buffer.data(), buffer.size()) > 0;) {
    }
  });
  for (int round = 0; round < 8; ++round) {
    const timespec sleep_duration = {.tv_sec = 0, .tv_nsec = 300'000};
    SpinFor(1200us);
    EXPECT_EQ(nanosleep(&sleep_duration, nullptr), 0);
    SpinFor(100us);
    EXPECT_EQ(poll(nullptr, 0, 1), 0);
    SpinFor(1200us);
    EXPECT_EQ(recv(fds[0], megabyte.data(), 1, 0), -1);
    EXPECT_EQ(errno, EAGAIN);
    EXPECT_EQ(write(fds[0], megabyte.data(), megabyte.size()), std::ssize(megabyte));
  }
  close(fds[0]);
  reader.join();
  close(fds[1]);
}

TEST(Blocking, NoCallIsInterrupted) {
  RunAtEachProcs({.time_slice = 1ms}, [] {
    const std::jthread stopper([](const std::stop_token& stop) {
      for (; !stop.stop_requested(); usleep(100)) EXPECT_TRUE(StopTheWorld([] {}).ok());
    });
    RunInParallel(Procs() + 2, [](int /*i*/) { MakeInterruptibleCalls(); });
  });
}

// A process chooses its fence once, so this test executes a new process.
TEST(RefusedDeathTest, EverythingWorksWithoutMembarrierOrProc) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    internal::DenySyscalls({SYS_membarrier, SYS_openat});
    RunAtEachProcs({.time_slice = 1ms}, [] {
      BlockAllAtBarrier(2 * Procs(), /*use_blocking=*/false);
      const ScopedBusyGoroutines busy_goroutines(Procs());
      RunInParallel(100, SleepOrYield);
      EXPECT_TRUE(StopTheWorld([] {}).ok());
    });
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft
