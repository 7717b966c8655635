#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <optional>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/deny_syscalls.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/test_threads.h"

namespace weft::internal {
namespace {

constinit std::atomic<int> program_signal_count{0};

// Installs the handler before weft's, as a program would.
[[gnu::constructor]] void InstallProgramHandler() {
  signal(SIGURG, [](int /*signal*/) { ++program_signal_count; });
}

class SignalPreempterTest : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    program_signal_count = 0;
  }
};

TEST_F(SignalPreempterTest, ProgramReceivesOnlyItsOwnSignals) {
  AttachedCurrentThread self;
  self.target().InterruptNow();
  self.RunUntilInterrupted(1);
  self.target().InterruptWhenRunning();
  self.RunUntilInterrupted(2);
  EXPECT_EQ(program_signal_count, 0);

  raise(SIGURG);
  sigqueue(getpid(), SIGURG, {.sival_ptr = &self});
  WaitUntil([] { return program_signal_count == 2; });
  EXPECT_EQ(self.interrupt_count(), 2);
}

TEST_F(SignalPreempterTest, RequestSurvivesMergeWithProgramSignal) {
  AttachedCurrentThread self;
  {
    const ScopedSignalBlock block(SIGURG);
    raise(SIGURG);
    self.target().InterruptNow();
  }
  self.RunUntilInterrupted(1);
  EXPECT_EQ(program_signal_count, 1);
}

TEST_F(SignalPreempterTest, ProgramSignalSurvivesRequestWhileHandlerSleeps) {
  std::atomic<bool> entered{false};
  std::atomic<bool> released{false};
  AttachedThread thread(AttachedThread::Spin, [&](const Interruption& /*interruption*/) {
    entered = true;
    WaitUntil([&] { return released.load(); });
    return true;
  });
  thread.target().InterruptNow();
  WaitUntil([&] { return entered.load(); });
  thread.target().InterruptNow();
  pthread_kill(thread.native_handle(), SIGURG);
  released = true;
  thread.WaitUntilHandled(2);
  WaitUntil([] { return program_signal_count > 0; });
  EXPECT_EQ(program_signal_count, 1);
}

TEST_F(SignalPreempterTest, AttachUnblocksSignal) {
  const ScopedSignalBlock block(SIGURG);
  AttachedCurrentThread self;
  self.target().InterruptNow();
  EXPECT_EQ(self.interrupt_count(), 1);
}

TEST_F(SignalPreempterTest, RunsOnSignalStackWithAsynchronousSignalsBlocked) {
  stack_t stack{};
  sigset_t mask{};
  AttachedThread thread(AttachedThread::Spin, [&](const Interruption& /*interruption*/) {
    return sigaltstack(nullptr, &stack) == 0 && pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0;
  });
  thread.target().InterruptNow();
  thread.WaitUntilHandled(1);
  EXPECT_EQ(stack.ss_flags, SS_ONSTACK);
  EXPECT_TRUE(sigismember(&mask, SIGINT));
  EXPECT_TRUE(sigismember(&mask, SIGPROF));
  EXPECT_FALSE(sigismember(&mask, SIGSEGV));
}

TEST_F(SignalPreempterTest, DropsRequestThatRuntimeHasHandled) {
  AttachedCurrentThread self;
  CurrentThread().EnterRuntime();
  self.target().InterruptNow();
  CurrentThread().LeaveRuntime();
  RunForSeveralTicks();
  EXPECT_EQ(self.interrupt_count(), 0);
}

TEST_F(SignalPreempterTest, OnlyInterruptNowWorksWithoutTimer) {
  if (!CanDenySyscalls()) GTEST_SKIP() << "seccomp is unavailable";
  std::thread([] {
    DenySyscalls({SYS_timer_create});
    AttachedCurrentThread self;
    self.target().InterruptWhenRunning();
    RunForSeveralTicks();
    EXPECT_EQ(self.interrupt_count(), 0);
    self.target().InterruptNow();
    EXPECT_EQ(self.interrupt_count(), 1);
  }).join();
}

TEST_F(SignalPreempterTest, RecognizesOwnSignalWithoutSiginfo) {
  AttachedCurrentThread self;
  {
    const ScopedResourceLimit limit(RLIMIT_SIGPENDING, 0);
    self.target().InterruptNow();
  }
  EXPECT_EQ(self.interrupt_count(), 1);
  EXPECT_EQ(program_signal_count, 0);
}

TEST_F(SignalPreempterTest, ReportsMisuse) {
  std::optional<AttachedCurrentThread> self;
  EXPECT_DEATH((self.emplace(), AttachedCurrentThread()), "attached to a Preempter twice");
  EXPECT_DEATH((self.emplace(), std::thread([&] { self.reset(); }).join()),
               "destroyed by a thread other than the one attached");
}

}  // namespace
}  // namespace weft::internal
