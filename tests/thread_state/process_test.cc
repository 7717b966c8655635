// What the end of the process, a core file and a child process see of the runtime.

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using testing::ExitedWithCode;

TEST(MainDeathTest, RunsExitHandlersAndStaticDestructorsWithGoroutinesStopped) {
  static std::atomic<std::int64_t> iteration_count = 0;
  struct StaticObject {
    ~StaticObject() { std::fputs("destructor", stderr); }
  };
  const auto main = [] {
    static const StaticObject kObject;
    std::atexit([] {
      const std::int64_t previous_count = iteration_count;
      usleep(20'000);
      std::fputs(iteration_count == previous_count ? "stopped, " : "running, ", stderr);
    });
    Go([] {
      for (;;) ++iteration_count;
    });
    SleepUntil([] { return iteration_count != 0; });
    return 3;
  };
  EXPECT_EXIT(Main({.procs = 2}, main), ExitedWithCode(3), "stopped, destructor");
}

TEST(MainDeathTest, SkipsExitHandlerThatWaitsForStoppedGoroutine) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan's own thread hides the deadlock";
  static std::mutex mutex;
  const auto main = [] {
    std::atexit([] { std::fputs("remaining handler", stderr); });
    std::atexit([] { mutex.lock(); });
    GoUntilParked([] {
      const std::lock_guard lock(mutex);
      Sleep(1h);
    });
    return 3;
  };
  EXPECT_EXIT(Main(main), ExitedWithCode(3), "is blocked.*remaining handler");
}

TEST(ChildProcess, InheritsTimerSlackOfProgram) {
  const int expected_slack = prctl(PR_GET_TIMERSLACK);
  RunAtEachProcs({}, [&] {
    RunInParallel(8, [&](int /*index*/) {
      Sleep(1ms);
      const pid_t child = fork();
      if (child == 0) _exit(prctl(PR_GET_TIMERSLACK) == expected_slack ? 0 : 1);
      int status = -1;
      EXPECT_EQ(waitpid(child, &status, 0), child);
      EXPECT_EQ(status, 0);
    });
  });
}

// Resumes each thread of the traced process `child` until it has ended. Returns its last SIGSEGV,
// which is the one that a core file records.
siginfo_t TraceUntilExit(pid_t child) {
  siginfo_t last_fault{};
  for (;;) {
    int status = 0;
    const pid_t thread = waitpid(-1, &status, __WALL);
    if (thread < 0 || (thread == child && !WIFSTOPPED(status))) return last_fault;
    if (!WIFSTOPPED(status)) continue;
    std::intptr_t signal = WSTOPSIG(status);
    if (signal == SIGSEGV) ptrace(PTRACE_GETSIGINFO, thread, nullptr, &last_fault);
    if (signal == SIGSTOP) ptrace(PTRACE_SETOPTIONS, thread, nullptr, PTRACE_O_TRACECLONE);
    if (signal == SIGSTOP || signal == SIGTRAP) signal = 0;
    ptrace(PTRACE_CONT, thread, nullptr, signal);
  }
}

TEST(CrashDeathTest, KeepsFaultAddress) {
  if (internal::kSanitized) GTEST_SKIP() << "the sanitizers handle the fault";
  int* const volatile address = reinterpret_cast<int*>(0x1230);
  for (const char* settings : {"crashdump=0", "crashdump=1"}) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit no_core_file{};
      setrlimit(RLIMIT_CORE, &no_core_file);
      setenv("WEFT_DEBUG", settings, 1);
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
      std::raise(SIGSTOP);
      Main({.procs = 2}, [&] { *address = 1; });
    }
    const siginfo_t fault = TraceUntilExit(child);
    if (fault.si_signo == 0) GTEST_SKIP() << "ptrace is refused";
    EXPECT_EQ(fault.si_code, SEGV_MAPERR) << settings;
    EXPECT_EQ(fault.si_addr, address) << settings;
  }
}

}  // namespace
}  // namespace weft
