#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_chain.h"
#include "weft/base/signal_stack.h"
#include "weft/base/test_util.h"

namespace weft::internal {
namespace {

constinit std::atomic<int> claiming_handler_call_count{0};
constinit std::atomic<int> program_handler_call_count{0};

void ClaimingHandler(int signal, siginfo_t* info, void* context) {
  ++claiming_handler_call_count;
  ForwardSignal(signal, info, context);
}

void ProgramHandler(int /*signal*/) { ++program_handler_call_count; }

class SigactionWrapperTest : public testing::Test {
 protected:
  void SetUp() override {
    ClaimSignal(SIGURG, ClaimingHandler);
    signal(SIGURG, SIG_DFL);
    claiming_handler_call_count = 0;
    program_handler_call_count = 0;
  }
};

TEST_F(SigactionWrapperTest, ChainsLaterHandlerAndHidesClaimingHandler) {
  EXPECT_EQ(signal(SIGURG, ProgramHandler), SIG_DFL);
  raise(SIGURG);
  EXPECT_EQ(signal(SIGURG, SIG_IGN), ProgramHandler);
  raise(SIGURG);
  EXPECT_EQ(claiming_handler_call_count, 2);
  EXPECT_EQ(program_handler_call_count, 1);
}

TEST(SignalWrapperTest, HidesOnStackFlagAndHonorsSiginterrupt) {
  const auto flags_after_signal = [] {
    struct sigaction action{};
    EXPECT_NE(signal(SIGUSR1, ProgramHandler), SIG_ERR);
    sigaction(SIGUSR1, nullptr, &action);
    return action.sa_flags & (SA_ONSTACK | SA_RESTART);
  };
  EXPECT_EQ(flags_after_signal(), SA_RESTART);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  EXPECT_EQ(siginterrupt(SIGUSR1, 1), 0);
#pragma GCC diagnostic pop
  EXPECT_EQ(flags_after_signal(), 0);
  EXPECT_EQ(signal(SIGUSR1, SIG_DFL), ProgramHandler);
  EXPECT_EQ(signal(SIGKILL, ProgramHandler), SIG_ERR);
}

constinit std::atomic<bool> ran_on_signal_stack{false};

void RecordStack(int /*signal*/) {
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  ran_on_signal_stack = (stack.ss_flags & SS_ONSTACK) != 0;
}

bool RunsOnSignalStack(int signal) {
  raise(signal);
  return ran_on_signal_stack;
}

TEST(SignalWrapperTest, RunsHandlerOnLargeSignalStack) {
  const SignalStack stack;
  signal(SIGUSR1, RecordStack);
  EXPECT_TRUE(RunsOnSignalStack(SIGUSR1));
}

TEST(SignalWrapperDeathTest, KeepsHandlerOffSmallSignalStackUnlessRequested) {
  if (kSanitized) GTEST_SKIP() << "sanitizer builds do not wrap sigaltstack";
  const auto run_handlers = [] {
    signal(SIGUSR1, RecordStack);
    struct sigaction action{};
    action.sa_handler = RecordStack;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGHUP, &action, nullptr);
    std::array<char, 64 << 10> memory;
    const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
    sigaltstack(&stack, nullptr);
    signal(SIGUSR2, RecordStack);
    for (const int number : {SIGUSR1, SIGUSR2, SIGHUP}) {
      std::fputs(RunsOnSignalStack(number) ? "signal stack;" : "thread stack;", stderr);
    }
    _exit(0);
  };
  EXPECT_EXIT(run_handlers(), testing::ExitedWithCode(0),
              "thread stack;thread stack;signal stack;");
}

TEST_F(SigactionWrapperTest, HonorsProgramFlagsAndMask) {
  static sigset_t mask;
  struct sigaction action{};
  action.sa_sigaction = [](int /*signal*/, siginfo_t* info, void* /*context*/) {
    program_handler_call_count += info->si_value.sival_int;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  };
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaddset(&action.sa_mask, SIGUSR2);
  ASSERT_EQ(sigaction(SIGURG, &action, nullptr), 0);
  pthread_sigqueue(pthread_self(), SIGURG, {.sival_int = 7});
  BusyWaitUntil([] { return claiming_handler_call_count != 0; });
  raise(SIGURG);
  EXPECT_EQ(claiming_handler_call_count, 2);
  EXPECT_EQ(program_handler_call_count, 7);
  EXPECT_TRUE(sigismember(&mask, SIGURG));
  EXPECT_TRUE(sigismember(&mask, SIGUSR2));
  EXPECT_FALSE(sigismember(&mask, SIGINT));
}

TEST_F(SigactionWrapperTest, ForwardsUnclaimedSignalsToLibc) {
  signal(SIGUSR2, ProgramHandler);
  raise(SIGUSR2);
  EXPECT_EQ(claiming_handler_call_count, 0);
  EXPECT_EQ(program_handler_call_count, 1);
  EXPECT_EQ(signal(SIGKILL, ProgramHandler), SIG_ERR);
  EXPECT_EQ(sigaction(-1, nullptr, nullptr), -1);
}

// A crash reporter such as glog's resets the action and raises the signal again.
TEST_F(SigactionWrapperTest, HandlerCanReraiseFatalSignal) {
  EXPECT_EXIT(
      {
        ClaimSignal(SIGTERM, ClaimingHandler);
        signal(SIGTERM, [](int number) {
          if (claiming_handler_call_count != 1) _exit(0);
          signal(number, SIG_DFL);
          raise(number);
        });
        raise(SIGTERM);
      },
      testing::KilledBySignal(SIGTERM), "");
}

}  // namespace
}  // namespace weft::internal
