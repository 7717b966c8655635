#include "weft/scheduler/world.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// For a scope, runs goroutines that increment a counter, each between calls of a different kind.
class CountingGoroutines {
 public:
  CountingGoroutines() {
    Start([] {});
    Start([] { Yield(); });
    Start([] { Sleep(20us); });
    Start([] { usleep(20); });
    Start([] { delete[] std::launder(new char[100'000]); });
    Start([this] { Blocking([this] { Increment(1000); }); });
    Start([] {
      const ThreadPin pin;
      Yield();
    });
  }
  ~CountingGoroutines() {
    stop_requested_ = true;
    SleepUntil([this] { return running_count_ == 0; });
  }

  std::int64_t count() const { return count_; }
  void WaitForProgress(std::source_location location = std::source_location::current()) const {
    SleepUntil([this, previous = count()] { return count() != previous; }, location);
  }

 private:
  void Increment(int amount) {
    while (amount-- > 0) ++count_;
  }

  template <class F>
  void Start(F step) {
    ++running_count_;
    Go([this, step] {
      for (; !stop_requested_; Increment(1)) step();
      --running_count_;
    });
  }

  std::atomic<std::int64_t> count_ = 0;
  std::atomic<int> running_count_ = 0;
  std::atomic<bool> stop_requested_ = false;
};

WEFT_TEST(StopTheWorld, ExcludesGoroutinesAndLetsCallbackAllocate) {
  const CountingGoroutines others;
  for (int round = 0; round < 30; ++round) {
    others.WaitForProgress();
    EXPECT_EQ(StopTheWorld([&] {
                const std::int64_t previous = others.count();
                const std::vector<std::string> memory(100, std::string(2000, 'x'));
                usleep(200);
                Go([] {});
                EXPECT_EQ(others.count(), previous);
              }),
              absl::OkStatus());
  }
}

WEFT_TEST(StopTheWorld, ConcurrentStopsQueue) {
  int count = 0;
  const auto stop_repeatedly = [&](int /*i*/) {
    for (int round = 0; round < 50; ++round) EXPECT_TRUE(StopTheWorld([&] { ++count; }).ok());
  };
  std::jthread plain_thread(stop_repeatedly, 0);
  RunInParallel(6, stop_repeatedly);
  plain_thread.join();
  EXPECT_EQ(count, 7 * 50);
}

WEFT_TEST(StopTheWorld, StopsALongMemsetAndABlockedRead) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the signal";
  std::array<int, 2> fds{};
  ASSERT_EQ(pipe(fds.data()), 0);
  std::atomic<bool> stop = false;
  Go([&] {
    constexpr std::size_t kBytes = 256 << 20;
    const auto memory = std::make_unique_for_overwrite<char[]>(kBytes);
    for (char fill = 0; !stop; ++fill) std::memset(std::launder(memory.get()), fill, kBytes);
  });
  Go([fds] {
    char byte = 0;
    EXPECT_EQ(read(fds[0], &byte, 1), 0);
    close(fds[0]);
  });
  for (int round = 0; round < 100; ++round) {
    Sleep(100us);
    EXPECT_EQ(StopTheWorld([] {}), absl::OkStatus());
  }
  stop = true;
  close(fds[1]);
  WaitForOtherGoroutines();
}

TEST(StopTheWorld, TimeoutNamesGoroutineThatDidNotStop) {
  weft::Run({.procs = 2}, [] {
    std::atomic<std::uint64_t> unstoppable_id = 0;
    Go([&] {
      const NoPreempt no_preempt;
      for (unstoppable_id = GoroutineId(); unstoppable_id != 0;) {
      }
    });
    SleepUntil([&] { return unstoppable_id != 0; });
    const absl::Status status = StopTheWorld([] { ADD_FAILURE(); });
    EXPECT_TRUE(absl::IsDeadlineExceeded(status));
    EXPECT_EQ(status.message(), "the world could not be stopped: goroutine " +
                                    std::to_string(unstoppable_id) +
                                    " stayed in a NoPreempt scope");
    unstoppable_id = 0;
    EXPECT_TRUE(StopTheWorld([] {}).ok());
  });
}

TEST(StopTheWorld, StopsGoroutinesThatStayInLibc) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the signal";
  weft::Run({.procs = 2}, [] {
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    std::atomic<int> spinning_count = 0;
    RunOnPlainThread([&] { pthread_spin_lock(&lock); });
    for (int i = 0; i < 3; ++i) {
      Go([&] {
        ++spinning_count;
        pthread_spin_lock(&lock);  // Called from weft's wrapper, so this is never a safepoint.
        pthread_spin_unlock(&lock);
      });
    }
    SleepUntil([&] { return spinning_count == 3; });
    EXPECT_EQ(SetProcs(1), 2);
    EXPECT_EQ(SetProcs(8), 1);
    std::vector<std::string> memory;
    EXPECT_EQ(StopTheWorld([&] { memory.assign(100, std::string(2000, 'x')); }), absl::OkStatus());
    EXPECT_EQ(memory.size(), 100U);
    pthread_spin_unlock(&lock);
    WaitForOtherGoroutines();
  });
}

// Suspends the process for longer than StopTheWorld's timeout, in the middle of `stop_world`.
void SuspendProcessDuring(void (*stop_world)()) {
  const pid_t child = fork();
  if (child == 0) {
    weft::Run({.procs = 2}, [stop_world] {
      std::atomic<bool> started = false;
      Go([&] {
        const NoPreempt no_preempt;
        started = true;
        BusyWaitUntil([] { return CurrentThread().HasRequestFlags(ThreadState::kStop); });
        kill(getpid(), SIGSTOP);
        SpinFor(20ms);
      });
      SleepUntil([&] { return started.load(); });
      stop_world();
      _exit(testing::Test::HasFailure() ? 1 : 0);
    });
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
  ASSERT_TRUE(WIFSTOPPED(status));
  std::this_thread::sleep_for(2200ms);
  kill(child, SIGCONT);
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(StopTheWorld, SucceedsAfterProcessWasSuspended) {
  SuspendProcessDuring([] { EXPECT_EQ(StopTheWorld([] {}), absl::OkStatus()); });
}

TEST(SetProcs, SucceedsAfterProcessWasSuspended) {
  SuspendProcessDuring([] { EXPECT_EQ(SetProcs(3), 2); });
}

TEST(SetProcs, WaitsForNoPreemptScopeThatDependsOnAnotherGoroutine) {
  weft::Run({.procs = 3}, [] {
    std::atomic<bool> started = false;
    std::atomic<bool> released = false;
    Go([&] {
      const NoPreempt no_preempt;
      started = true;
      BusyWaitUntil([&] { return released.load(); });
    });
    SleepUntil([&] { return started.load(); });
    Go([&] {
      Sleep(50ms);
      released = true;
    });
    EXPECT_EQ(SetProcs(2), 3);
    EXPECT_TRUE(released);
    WaitForOtherGoroutines();
  });
}

// system() blocks SIGCHLD in the same way.
TEST(StopTheWorld, StopsAGoroutineThatBlocksAHandledSignal) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the signal";
  const auto old_handler = std::signal(SIGUSR2, [](int /*signal*/) {});
  weft::Run({.procs = 2}, [] {
    std::atomic<int> stage = 0;
    Go([&] {
      sigset_t signal_set;
      sigemptyset(&signal_set);
      sigaddset(&signal_set, SIGUSR2);
      pthread_sigmask(SIG_BLOCK, &signal_set, nullptr);
      for (stage = 1; stage == 1;) {
      }
      pthread_sigmask(SIG_UNBLOCK, &signal_set, nullptr);
    });
    SleepUntil([&] { return stage == 1; });
    EXPECT_EQ(StopTheWorld([] {}), absl::OkStatus());
    stage = 2;
    WaitForOtherGoroutines();
  });
  std::signal(SIGUSR2, old_handler);
}

// The handler may have interrupted malloc, so its thread must not be parked there.
TEST(StopTheWorld, WaitsForASignalHandlerThatIsInALibcCall) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the signal";
  static std::atomic<int> stage;
  stage = 0;
  const auto old_handler = std::signal(SIGUSR2, [](int /*signal*/) {
    stage = 1;
    for (const Time end_time = Now() + 30ms; Now() < end_time;) usleep(1000);
    stage = 2;
  });
  weft::Run({.procs = 2}, [] {
    Go([] { std::raise(SIGUSR2); });
    SleepUntil([] { return stage != 0; });
    EXPECT_EQ(StopTheWorld([] { EXPECT_EQ(stage, 2); }), absl::OkStatus());
  });
  std::signal(SIGUSR2, old_handler);
}

TEST(StopTheWorld, NeedsARuntimeAndDoesNotNest) {
  EXPECT_TRUE(absl::IsFailedPrecondition(StopTheWorld([] {})));
  const Runtime runtime;
  absl::Status nested;
  EXPECT_TRUE(StopTheWorld([&] { nested = StopTheWorld([] {}); }).ok());
  EXPECT_EQ(nested.message(), "a StopTheWorld callback cannot stop the world again");
}

TEST(WorldDeathTest, MisuseIsNamed) {
  const auto wait_in_callback = [] { StopTheWorld([] { Sleep(1ms); }).IgnoreError(); };
  EXPECT_DEATH(weft::Run(wait_in_callback), "callback tried to wait");
  EXPECT_DEATH((Runtime(), wait_in_callback()), "callback tried to wait");
  EXPECT_DEATH(weft::Run([] { SetProcs(0); }), "SetProcs.0.: the count must be from 1");
  EXPECT_DEATH(SetProcs(2), "no weft runtime is alive");
}

WEFT_TEST(SetProcs, IncreasesAndDecreasesUnderLoad) {
  const CountingGoroutines others;
  for (int round = 0; round < 40; ++round) {
    const int previous = Procs();
    const int new_procs = 1 + (round * 5 % 9);
    if (round % 2 == 0) {
      EXPECT_EQ(SetProcs(new_procs), previous);
    } else {
      std::jthread([&] { EXPECT_EQ(SetProcs(new_procs), previous); }).join();
    }
    EXPECT_EQ(Procs(), new_procs);
    RunInParallel(20, [](int /*i*/) { Sleep(50us); });
  }
}

WEFT_TEST(StopTheWorldLock, SuspendsGoroutinesInEveryState) {
  using internal::Goroutine;
  const CountingGoroutines others;
  std::vector<Goroutine*> goroutines;
  SleepUntil([&] {
    goroutines.clear();
    internal::ForEachGoroutineRecord([&](Goroutine& goroutine) {
      if (goroutine.has_run() && goroutine.outcome != internal::kAbandoned) {
        goroutines.push_back(&goroutine);
      }
    });
    return std::ssize(goroutines) == NumGoroutines();
  });
  for (int round = 0; round < 20; ++round) {
    others.WaitForProgress();
    std::size_t valid_stop_point_count = 0;
    internal::StopTheWorldLock lock(internal::StopMode::kAnywhere);
    EXPECT_TRUE(
        ForEachSuspended(lock, goroutines, kNever, [&](Goroutine& goroutine, const auto& point) {
          const bool is_on_stack = point.stack_pointer > goroutine.stack.bottom() &&
                                   point.stack_pointer < goroutine.stack.top;
          if (point.signal_context != nullptr || is_on_stack) ++valid_stop_point_count;
        }));
    EXPECT_EQ(valid_stop_point_count, goroutines.size());
  }
}

}  // namespace
}  // namespace weft
