#include "weft/scheduler/runtime.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/world.h"
#include "weft/syscall/probe.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using testing::ExitedWithCode;

// Runs `body` in a child process, and returns its exit status, or -1 if a signal ended it.
int RunInChildProcess(absl::FunctionRef<void()> body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void RunEmptyMain(const Options& options) {
  weft::Run(options, [] {});
}

// Starts a goroutine that must end the process.
void RunFatalGoroutine(const GoOptions& options, void (*body)()) {
  weft::Run([&] {
    Go(options, body);
    WaitForOtherGoroutines();
  });
}

TEST(Run, ReturnsOrRethrows) {
  EXPECT_EQ(*weft::Run([] { return std::make_unique<int>(7); }), 7);
  int number = 0;
  EXPECT_EQ(&weft::Run([&]() -> int& { return number; }), &number);
  EXPECT_THROW(weft::Run([] { throw std::out_of_range("index"); }), std::out_of_range);
}

TEST(Run, GivesMainALargeStack) {
  EXPECT_EQ(weft::Run([] { return CallAtDepth(4000, [] {}); }), 4000);
}

TEST(Run, LeavesNoThreadBehind) {
  RunEmptyMain({});  // A sanitizer may start its own thread during the first Run.
  const int initial_thread_count = CountThreads();
  weft::Run([&] {
    Go({.pin_thread = true}, [] { Sleep(1h); });
    RunInParallel(20, [](int /*i*/) { usleep(5000); });
    EXPECT_GT(CountThreads(), initial_thread_count);
  });
  // A thread that has been joined may stay in /proc for a moment.
  SleepUntil([&] { return CountThreads() <= initial_thread_count; });
}

TEST(Run, LetsRunningGoroutinesReachNextWait) {
  for (const int procs : {1, 2, 8}) {
    std::mutex mutex;
    std::atomic<int> started_count = 0;
    std::atomic<int> waiting_count = 0;
    std::atomic<int> woken_count = 0;
    weft::Run({.procs = procs}, [&] {
      const auto start = [&](void (*work)()) {
        Go([&, work] {
          ++started_count;
          {
            const std::lock_guard lock(mutex);
            work();
          }
          ++waiting_count;
          Sleep(1h);
          ++woken_count;
        });
      };
      start([] { SpinFor(30ms); });
      start([] { usleep(30'000); });
      Go([] {
        for (;;) Yield();
      });
      SleepUntil([&] { return started_count == 2; });
    });
    EXPECT_EQ(waiting_count, 2);
    EXPECT_EQ(woken_count, 0);
  }
}

// A queue that outlives the runtimes whose goroutines wait in it.
struct ExternalWaitQueue {
  void Wait() {
    using namespace internal;  // NOLINT(google-build-using-namespace)
    RuntimeScope scope(CallKind::kMayWait);
    lock.Lock();
    EnqueueWaiter(queue,
                  BeginWait(scope.thread(), WaitReason::kSemacquire, WaitRecords::kOffStack));
    lock.Unlock();
    Park(scope);
  }

  void WakeAll() {
    const internal::RuntimeScope scope(internal::CallKind::kKeepsThread);
    internal::WakeList woken;
    lock.Lock();
    queue.ClaimAll(0, woken);
    lock.Unlock();
    Wake(scope.thread(), woken);
  }

  internal::SpinLock lock{internal::LockRank::kWaitQueue};
  internal::WaitQueue queue;
};

TEST(Run, StartsAndStopsWhilePlainThreadsWakeGoroutines) {
  static ExternalWaitQueue wait_queue;
  static std::atomic<int> current_run;
  static std::atomic<int> stale_wake_count;
  const std::jthread waker([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      wait_queue.WakeAll();
      usleep(10);
    }
  });
  // Each later leak check in this process reads the goroutines that these runs abandon.
  for (int run = 0; run < (internal::kSanitized ? 100 : 1000); ++run) {
    current_run = run;
    weft::Run({.procs = std::array{1, 2, 8}[run % 3]}, [run] {
      for (int i = 0; i < 3; ++i) {
        Go([run] {
          for (;;) {
            wait_queue.Wait();
            if (current_run != run) ++stale_wake_count;
          }
        });
      }
      wait_queue.Wait();
    });
  }
  EXPECT_EQ(stale_wake_count, 0);
}

TEST(Main, ExitsWithItsStatusWhileOthersAreBusy) {
  // Each exit takes a tenth of a second under a sanitizer.
  for (int round = 0; round < (internal::kSanitized ? 30 : 1000); ++round) {
    const int status = 3 + (round % 50);
    const auto main = [&] {
      std::array<int, 2> fds{};
      if (pipe(fds.data()) != 0) return 1;
      std::atomic<int> started_count = 0;
      Go([&] {
        for (++started_count;;) SpinFor(1ms);
      });
      Go([&] {
        for (++started_count;;) Sleep(50us);
      });
      Go([&] {
        char byte = 0;
        for (++started_count; read(fds[0], &byte, 1) != 0;) {
        }
      });
      SleepUntil([&] { return started_count == 3; });
      if (round % 2 == 0) std::exit(status);  // NOLINT(concurrency-mt-unsafe)
      return status;
    };
    const Options options = {.procs = std::array{1, 2, 8}[round % 3], .time_slice = 100us};
    ASSERT_EQ(RunInChildProcess([&] { Main(options, main); }), status);
  }
}

TEST(MainDeathTest, FlushesStreams) {
  const auto main = [] { std::fputs("buffered", fdopen(dup(STDERR_FILENO), "w")); };
  EXPECT_EXIT(Main(main), ExitedWithCode(0), "buffered");
}

TEST(MainDeathTest, FlushesLockedStreamAndOutputOfExitHandlers) {
  static std::FILE* log = nullptr;
  const auto main = [] {
    log = fdopen(dup(STDERR_FILENO), "w");
    std::atexit([] { fputs_unlocked("handler", log); });
    std::atomic<bool> written = false;
    Go([&] {
      flockfile(log);
      std::fputs("goroutine, ", log);
      written = true;
      Sleep(1h);
    });
    SleepUntil([&] { return written.load(); });
  };
  EXPECT_EXIT(Main(main), ExitedWithCode(0), "goroutine, handler");
}

TEST(MainDeathTest, DoesNotWaitForAStreamThatIsBeingRead) {
  const auto main = [] {
    std::array<int, 2> fds{};
    std::FILE* empty_pipe = pipe(fds.data()) == 0 ? fdopen(fds[0], "r") : nullptr;
    Go([empty_pipe] { std::fgetc(empty_pipe); });
    SleepUntil([empty_pipe] {
      if (ftrylockfile(empty_pipe) != 0) return true;
      funlockfile(empty_pipe);
      return false;
    });
    return 3;
  };
  EXPECT_EXIT(Main(main), ExitedWithCode(3), "");
}

TEST(ExitDeathTest, NoOtherGoroutineRunsOnTheExitingThread) {
  static std::atomic<pid_t> other_thread_id = 0;
  const auto main = [] {
    std::atexit([] {
      Go([] { other_thread_id = gettid(); });
      const pid_t exiting_thread_id = gettid();
      SleepUntil([] { return other_thread_id != 0; });
      _exit(other_thread_id == exiting_thread_id ? 1 : 3);
    });
    std::exit(0);
  };
  EXPECT_EXIT(Main({.procs = 1}, main), ExitedWithCode(3), "");
}

TEST(ExitDeathTest, StaticRuntimeKeepsExitStatus) {
  const auto exit_on_goroutine = [] {
    static const Runtime runtime;
    Go([] { std::exit(3); });
    Sleep(1h);
  };
  EXPECT_EXIT(exit_on_goroutine(), ExitedWithCode(3), "");
}

TEST(MisuseDeathTest, PthreadExitIsReported) {
  if (internal::kSanitized) GTEST_SKIP() << "the sanitizers end their own record of the thread";
  EXPECT_FATAL(weft::Run([] { pthread_exit(nullptr); }), "goroutine 1 called pthread_exit");
}

TEST(MainDeathTest, DestroysItsGoroutineLocals) {
  struct PrintsWhenDestroyed {
    ~PrintsWhenDestroyed() { std::fputs("destroyed", stderr); }
  };
  GoroutineLocal<PrintsWhenDestroyed> local;
  EXPECT_EXIT(Main([&] { *local; }), ExitedWithCode(0), "destroyed");
}

TEST(Fork, BeforeRunWorks) {
  RunEmptyMain({});
  EXPECT_EQ(RunInChildProcess(
                [] { _exit(weft::Run([] { return RunInParallel(10, SleepOrYield), 5; })); }),
            5);
}

WEFT_TEST(Fork, FollowedByExecWorks) {
  EXPECT_EQ(WEXITSTATUS(std::system("exit 3")), 3);  // NOLINT(bugprone-command-processor)
  EXPECT_EQ(RunInChildProcess([] { execlp("sh", "sh", "-c", "exit 4", nullptr); }), 4);

  const std::array<const char*, 4> arguments = {"sh", "-c", "exit 5", nullptr};
  pid_t child = 0;
  ASSERT_EQ(
      posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char**>(arguments.data()), environ),
      0);
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 5);
}

TEST(ForkDeathTest, UsingTheRuntimeInTheChildIsAnError) {
  const auto main = [] { return RunInChildProcess([] { Go([] {}); }) + RunInChildProcess(Yield); };
  EXPECT_EXIT(Main(main), ExitedWithCode(4), "used in the child of a fork");
}

TEST(Procs, FollowsTheEnvironment) {
  const auto get_procs = [](const char* value) {
    return RunInChildProcess([&] {
      setenv("WEFT_MAXPROCS", value, 1);  // NOLINT(concurrency-mt-unsafe)
      Main(Procs);
    });
  };
  EXPECT_EQ(get_procs("5"), 5);
  EXPECT_EQ(get_procs(" +12\n"), 12);
  EXPECT_EQ(get_procs(" "), get_procs(""));
}

TEST(Procs, FollowsAffinity) {
  const auto on_one_cpu = [] {
    cpu_set_t cpu_set;
    CPU_ZERO(&cpu_set);
    CPU_SET(sched_getcpu(), &cpu_set);
    sched_setaffinity(0, sizeof cpu_set, &cpu_set);
    unsetenv("WEFT_MAXPROCS");  // NOLINT(concurrency-mt-unsafe)
    Main(Procs);
  };
  EXPECT_EQ(RunInChildProcess(on_one_cpu), 1);
}

TEST(MisuseDeathTest, BadOptionsAreNamed) {
  EXPECT_DEATH(RunEmptyMain({.procs = -1}), "Options::procs is -1");
  EXPECT_DEATH(RunEmptyMain({.procs = 1'000'000}), "Options::procs is 1000000");
  EXPECT_DEATH(RunEmptyMain({.stack_limit = 8}), "Options::stack_limit is 8 bytes");
  EXPECT_DEATH(RunEmptyMain({.stack_limit = std::size_t{2} << 30}), "to 1 GiB");
  EXPECT_DEATH(RunEmptyMain({.max_threads = 0}), "Options::max_threads is 0");
  EXPECT_DEATH(RunEmptyMain({.time_slice = -1ms}), "Options::time_slice is -1000000 ns");
  EXPECT_DEATH(RunFatalGoroutine({.stack_limit = 1}, [] {}), "GoOptions::stack_limit is 1 bytes");
  for (const char* value : {"many", "0", "-2", "1.5", "99999999999"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    EXPECT_DEATH((setenv("WEFT_MAXPROCS", value, 1), RunEmptyMain({})),
                 std::string("WEFT_MAXPROCS is \"") + value);
  }
}

TEST(MisuseDeathTest, ThereMustBeExactlyOneRuntime) {
  EXPECT_DEATH(Go([] {}), "no runtime alive");
  EXPECT_DEATH((RunEmptyMain({}), Go([] {})), "no runtime alive");
  EXPECT_DEATH(weft::Run([] { RunEmptyMain({}); }), "already alive");
  EXPECT_DEATH((Runtime(), Runtime()), "already alive");
}

TEST(MisuseDeathTest, UncaughtExceptionIsReported) {
  EXPECT_DEATH(
      RunFatalGoroutine({.name = "parser"}, [] { throw std::runtime_error("no such key"); }),
      "uncaught exception in goroutine 2 \"parser\": std::runtime_error: no such key");
  EXPECT_DEATH(RunFatalGoroutine({}, [] { throw 1; }), "in goroutine 2: int: not a std::exception");
}

TEST(MisuseDeathTest, StackOverflowIsReported) {
  EXPECT_FATAL(RunFatalGoroutine({.name = "deep"}, [] { CallAtDepth(1 << 30, [] {}); }),
               "stack overflow: goroutine 2 \"deep\".* 1024 KiB.*GoOptions::stack_limit");
  const auto one_large_frame = [] {
    std::array<volatile char, 4 << 20> frame;
    frame[0] = 1;
    static_cast<void>(frame[0] + 1);
  };
  EXPECT_DEATH(RunFatalGoroutine({.stack_limit = 64 << 10}, one_large_frame),
               "stack overflow.* 64 KiB");
}

TEST(MisuseDeathTest, GoroutineThatBlocksShutdownIsReported) {
  const auto main = [] {
    Go([] { pause(); });
    Yield();
  };
  EXPECT_DEATH(weft::Run({.procs = 1}, main), "the runtime cannot end: goroutine 2");
}

}  // namespace
}  // namespace weft
