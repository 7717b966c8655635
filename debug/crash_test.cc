#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include "glog/logging.h"
#include "weft/debug/dump.h"
#include "weft/debug/test_support.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"
#include "weft/sync/signal_watcher.h"
#include "weft/sync/timer.h"
#include "weft/sync/wait_group.h"

namespace weft {

WEFT_KEEP_FRAME void SendOnClosedChan() {
  const Chan<int> chan;
  chan.Close();
  chan.Send(1);
}

WEFT_KEEP_FRAME void ThrowException() { throw std::runtime_error("two\nlines"); }

WEFT_KEEP_FRAME int OverflowStack(int depth) {
  return depth < 0 ? 0 : OverflowStack(depth + 1) + 1;
}

WEFT_KEEP_FRAME void WriteToAddress(volatile int* address) { *address = 1; }

namespace {

using namespace std::chrono_literals;
using testing::ExitedWithCode;
using testing::KilledBySignal;

// Every dump must match this for the goroutine that RunWithParkedReader starts.
#define READER_PATTERN "\"reader\" \\[chan receive.*weft::WaitForClose"

void RunWithParkedReader(absl::FunctionRef<void()> body) {
  Run({.procs = 2}, [&] {
    const Chan<int> chan;
    Go({.name = "reader"}, [chan] { WaitForClose(chan); });
    WaitForWaitingGoroutines(1);
    body();
  });
}

void RunWithDebugSettings(const char* settings, absl::FunctionRef<void()> body) {
  setenv("WEFT_DEBUG", settings, /*replace=*/1);
  RunWithParkedReader(body);
  _exit(0);
}

void WaitForever() { Chan<int>().Recv(); }

void RaiseSigquit() {
  kill(getpid(), SIGQUIT);
  Sleep(1h);
}

// The sanitizers have their own signal handlers and threads.
constexpr bool kWeftHandlesFaults = !internal::kSanitized;
constexpr bool kUnderTsan = internal::kThreadSanitizer;

class CrashTest : public testing::Test {
 protected:
  CrashTest() {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    std::signal(SIGQUIT, SIG_DFL);  // A shell ignores SIGQUIT in background jobs.
  }
};

TEST_F(CrashTest, FatalErrorShowsFailingGoroutineFirst) {
  EXPECT_EXIT(
      RunWithParkedReader(SendOnClosedChan), ExitedWithCode(2),
      "fatal error: [^\n]*\n\ngoroutine 1 \"main\".*weft::SendOnClosedChan.*" READER_PATTERN);
}

TEST_F(CrashTest, FatalErrorShowsRunningGoroutine) {
  if (kUnderTsan) GTEST_SKIP() << "TSan delays the signal";
  const auto crash = [] {
    std::atomic<int> started = 0;
    const std::atomic<bool> done = false;
    Go({.name = "spinner"}, [&] { SpinUntilDone(started, done); });
    SleepUntil([&] { return started == 1; });
    SendOnClosedChan();
  };
  EXPECT_EXIT(RunWithParkedReader(crash), ExitedWithCode(2), "\"spinner\".*weft::SpinUntilDone");
}

TEST_F(CrashTest, FatalErrorDumpsWhileSchedulerLockIsHeld) {
  const auto crash = [] {
    const internal::RuntimeScope scope(internal::CallKind::kKeepsThread);
    const internal::IdleSet::Locked locked(internal::GetScheduler().idle);
    internal::Fatal("locked");
  };
  EXPECT_EXIT(RunWithParkedReader(crash), ExitedWithCode(2), READER_PATTERN);
}

TEST_F(CrashTest, FatalErrorDumpsInStoppedWorld) {
  EXPECT_EXIT(RunWithParkedReader([] { StopTheWorld(SendOnClosedChan).IgnoreError(); }),
              ExitedWithCode(2), "weft::SendOnClosedChan.*" READER_PATTERN);
}

TEST_F(CrashTest, FatalErrorDumpsOnPlainThread) {
  EXPECT_EXIT(RunWithParkedReader([] { std::thread(SendOnClosedChan).join(); }), ExitedWithCode(2),
              "not in a goroutine.*weft::SendOnClosedChan.*" READER_PATTERN);
}

TEST_F(CrashTest, UncaughtExceptionShowsThrowSite) {
  const auto crash = [] {
    Go({.name = "a\"\n"}, ThrowException);
    Sleep(1h);
  };
  EXPECT_DEATH(
      RunWithParkedReader(crash),
      R"("a\\"\\n": std::runtime_error: two\\nlines.*weft::ThrowException.*)" READER_PATTERN);
}

TEST_F(CrashTest, StackOverflowDumpsWithGlogHandlerInstalled) {
  if (!kWeftHandlesFaults) GTEST_SKIP() << "the sanitizer reports faults itself";
  const auto crash = [] {
    google::InstallFailureSignalHandler();
    RunWithParkedReader([] { OverflowStack(0); });
  };
  EXPECT_EXIT(crash(), ExitedWithCode(2),
              "stack overflow.*weft::OverflowStack.*frames elided.*" READER_PATTERN);
}

TEST_F(CrashTest, FaultDumpsAndTerminatesWithItsSignal) {
  if (!kWeftHandlesFaults) GTEST_SKIP() << "the sanitizer reports faults itself";
  EXPECT_EXIT(RunWithParkedReader([] { WriteToAddress(nullptr); }), KilledBySignal(SIGSEGV),
              "SIGSEGV.*weft::WriteToAddress.*" READER_PATTERN);
}

TEST_F(CrashTest, FailedCheckDumps) {
  EXPECT_EXIT(RunWithParkedReader([] { CHECK_EQ(getpid(), 0); }), KilledBySignal(SIGABRT),
              "Check failed.*SIGABRT.*" READER_PATTERN);
}

TEST_F(CrashTest, GlogHandlerIsPreservedAndCanPrintDump) {
  if (!kWeftHandlesFaults) GTEST_SKIP() << "the sanitizer reports faults itself";
  const auto crash = [] {
    google::InstallFailureSignalHandler();
    google::InstallFailureWriter([](const char* text, auto size) {
      static std::atomic_flag dumped;
      if (!dumped.test_and_set()) PrintGoroutines();
      std::fwrite(text, 1, size, stderr);
    });
    RunWithParkedReader([] { WriteToAddress(nullptr); });
  };
  EXPECT_EXIT(crash(), KilledBySignal(SIGSEGV),
              "weft::WriteToAddress.*" READER_PATTERN ".*\\*\\*\\* Aborted at");
}

TEST_F(CrashTest, SigquitDumps) {
  EXPECT_EXIT(RunWithParkedReader(RaiseSigquit), ExitedWithCode(2),
              "SIGQUIT: quit\n\ngoroutine .*" READER_PATTERN);
}

TEST_F(CrashTest, ProgramsSigquitHandlerIsPreserved) {
  const auto install_handler_and_quit = [] {
    std::signal(SIGQUIT, [](int /*signal*/) { _exit(7); });
    RunWithParkedReader(RaiseSigquit);
  };
  EXPECT_EXIT(install_handler_and_quit(), ExitedWithCode(7), "^$");
  RunWithParkedReader([] {
    const SignalWatcher watcher({SIGQUIT});
    kill(getpid(), SIGQUIT);
    EXPECT_EQ(watcher.chan().Recv(), SIGQUIT);
  });
}

class DeadlockTest : public CrashTest {
 protected:
  void SetUp() override {
    if (kUnderTsan) GTEST_SKIP() << "TSan's own thread might wake a goroutine";
  }
};

#define DEADLOCK_MESSAGE "all goroutines are asleep - deadlock!\n\n"

TEST_F(DeadlockTest, IsReportedWithDump) {
  EXPECT_EXIT(RunWithParkedReader(WaitForever), ExitedWithCode(2),
              DEADLOCK_MESSAGE "goroutine 1 \"main\" \\[chan receive.*" READER_PATTERN);
}

TEST_F(DeadlockTest, ReportsMutexThatIsLockedTwice) {
  const auto relock = []() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    Mutex mutex;
    mutex.lock();
    mutex.lock();
  };
  EXPECT_EXIT(RunWithParkedReader(relock), ExitedWithCode(2),
              DEADLOCK_MESSAGE ".*\"main\" waits for a Mutex held by goroutine 1\n");
}

TEST_F(DeadlockTest, IsReportedDespiteStoppedTimer) {
  const auto deadlock = [] {
    Timer timer(1h);
    timer.Stop();
    timer.chan().Recv();
  };
  EXPECT_EXIT(RunWithParkedReader(deadlock), ExitedWithCode(2), DEADLOCK_MESSAGE);
}

TEST_F(DeadlockTest, IsReportedAfterUserThreadExits) {
  const auto deadlock = [] {
    std::thread([] {
      std::this_thread::sleep_for(100ms);
      std::fputs("thread ends\n", stderr);
    }).detach();
    WaitForever();
  };
  EXPECT_EXIT(RunWithParkedReader(deadlock), ExitedWithCode(2), "thread ends\n.*" DEADLOCK_MESSAGE);
}

TEST_F(DeadlockTest, IsReportedForThreadThatWaitsForAbandonedGoroutines) {
  const auto wait_after_runtime_ends = [] {
    WaitGroup group;
    const Runtime runtime;
    group.Go([] { Sleep(1h); });
  };
  EXPECT_EXIT(wait_after_runtime_ends(), ExitedWithCode(2),
              "deadlock: the only thread .* abandoned");
}

// In the tests below, a false report would end the process. A report takes a few milliseconds, so
// the runtime stays idle for longer than that.
constexpr auto kIdleDuration = 60ms;

TEST_F(DeadlockTest, IsNotReportedWhileWakeUpIsPossible) {
  RunWithParkedReader([] {
    Sleep(kIdleDuration);
    EXPECT_TRUE(Timer(kIdleDuration).chan().Recv());
    const CancelScope scope(Context::Background(), kIdleDuration);
    EXPECT_FALSE(Chan<int>().Recv(scope.context()).ok());

    const Chan<int> chan;
    const auto send_later = [&] {
      std::this_thread::sleep_for(kIdleDuration);
      chan.Send(1);
    };
    Go(send_later);
    EXPECT_EQ(chan.Recv(), 1);
    std::thread thread(send_later);
    EXPECT_EQ(chan.Recv(), 1);
    thread.join();
  });
}

TEST_F(DeadlockTest, IsNotReportedWhenThreadWakesGoroutineAndExits) {
  RunWithParkedReader([] {
    const Chan<int> chan(1);
    for (int i = 0; i < 200; ++i) {
      std::thread([chan, i] {
        std::this_thread::sleep_for(i * 20us);  // The delays span the time of sysmon's check.
        chan.Send(i);
      }).detach();
      EXPECT_EQ(chan.Recv(), i);
    }
  });
}

TEST_F(DeadlockTest, IsNotReportedForRuntimeObject) {
  const Runtime runtime;
  const Chan<int> chan;
  Go([chan] { chan.Send(1); });
  std::this_thread::sleep_for(kIdleDuration);
  EXPECT_EQ(chan.Recv(), 1);
}

// Makes the process exit with status 7, after enough time for a deadlock report.
void ScheduleExit() {
  std::signal(SIGALRM, [](int /*signal*/) { _exit(7); });
  ualarm(300'000, 0);
}

TEST_F(DeadlockTest, IsNotReportedForInfiniteSleepOrWhenDisabled) {
  EXPECT_EXIT(RunWithParkedReader([] {
                ScheduleExit();
                Sleep(Duration::max());
              }),
              ExitedWithCode(7), "^$");
  EXPECT_EXIT(RunWithDebugSettings("deadlock=0",
                                   [] {
                                     ScheduleExit();
                                     WaitForever();
                                   }),
              ExitedWithCode(7), "^$");
}

using SettingsTest = CrashTest;

// In a death test, standard error is a file.
std::string ReadStandardError() {
  std::ostringstream text;
  text << std::ifstream("/proc/self/fd/2").rdbuf();
  return text.str();
}

TEST_F(SettingsTest, SchedtracePrintsWhileRuntimeIsIdle) {
  const testing::Matcher<const std::string&> two_idle_lines = testing::ContainsRegex(
      "(SCHED [0-9]+ms: procs=2 idleprocs=2 threads=[0-9]+ spinningthreads=0 "
      "idlethreads=[0-9]+ goroutines=2 runqueue=0 \\[0 0\\]\n){2}");
  const auto idle_until_printed = [&] {
    // A plain thread polls, because a goroutine would keep the runtime from being idle.
    std::thread([&] {
      SleepUntil([&] { return two_idle_lines.Matches(ReadStandardError()); });
      _exit(0);
    }).detach();
    WaitForever();
  };
  EXPECT_EXIT(RunWithDebugSettings(" SchedTrace = 20 , ", idle_until_printed), ExitedWithCode(0),
              two_idle_lines);
}

TEST_F(SettingsTest, CrashDumpsCanBeDisabled) {
  EXPECT_EXIT(RunWithDebugSettings("crashdump=0", SendOnClosedChan), ExitedWithCode(2),
              "^weft: fatal error: [^\n]*\n$");
}

TEST_F(SettingsTest, InvalidSettingsAreReported) {
  EXPECT_EXIT(RunWithDebugSettings("schedtrac=1", [] {}), ExitedWithCode(2),
              "WEFT_DEBUG: there is no setting \"schedtrac\"; use schedtrace, ");
  EXPECT_EXIT(RunWithDebugSettings("schedtrace=1s", [] {}), ExitedWithCode(2),
              "schedtrace is \"1s\"; it must be a whole number of milliseconds");
  EXPECT_EXIT(RunWithDebugSettings("deadlock", [] {}), ExitedWithCode(2),
              "deadlock is \"\"; it must be 0 or 1");
}

}  // namespace
}  // namespace weft
