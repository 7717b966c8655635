#include "weft/stack/overflow.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/fatal.h"
#include "weft/base/test_util.h"
#include "weft/stack/testing/fiber.h"
#include "weft/stack/testing/kernel.h"
#include "weft/stack/testing/stack_test.h"

namespace weft::stack_testing {
namespace {

using testing::ExitedWithCode;
using testing::KilledBySignal;

Stack fiber_stack;
volatile char* protected_page;
struct sigaction previous_action;

void ReportOverflow(const void* address, const ucontext_t& context) {
  if (IsOverflow(fiber_stack, address, context)) internal::Fatal("overflow");
}

void WriteToProtectedPage() {
  protected_page =
      static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  *protected_page = 1;
}

void SetHandler(void (*handler)(int, siginfo_t*, void*), int flags = 0) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGSEGV, &action, &previous_action);
}

[[gnu::noinline]] void UseHugeFrame() {
  std::array<char, 1 << 20> frame;
  frame[0] = 1;
  internal::DoNotOptimize(frame.data());
}

class OverflowDeathTest : public StackTest {
 protected:
  // Call this in the child process. It first removes any sanitizer's handler, which would count as
  // the program's.
  static void InstallOverflowHandler() {
    std::signal(SIGSEGV, SIG_DFL);
    InstallFaultHandler(ReportOverflow);
  }

  void RunOnFiber(void (*body)()) {
    const internal::ScopedTimeout timeout;
    const SignalStack signal_stack;
    InstallOverflowHandler();
    fiber_stack = AllocateArmed();
    Fiber(fiber_stack, [body](Fiber&) { body(); }).Resume();
  }
};

TEST_F(OverflowDeathTest, ReportsInfiniteRecursion) {
  EXPECT_EXIT(RunOnFiber([] { ConsumeStack(SIZE_MAX); }), ExitedWithCode(2), "overflow");
}

TEST_F(OverflowDeathTest, ReportsFrameLargerThanGuard) {
  EXPECT_EXIT(RunOnFiber(UseHugeFrame), ExitedWithCode(2), "overflow");
}

TEST_F(OverflowDeathTest, OtherFaultsTakeDefaultAction) {
  EXPECT_EXIT(RunOnFiber(WriteToProtectedPage), KilledBySignal(SIGSEGV), "");
  EXPECT_EXIT(RunOnFiber([] { std::raise(SIGSEGV); }), KilledBySignal(SIGSEGV), "");
}

TEST_F(OverflowDeathTest, ProgramHandlerRunsWithItsMaskAndCanRecover) {
  const auto run = [] {
    const internal::ScopedTimeout timeout;
    SetHandler([](int, siginfo_t* info, void*) {
      sigset_t mask;
      pthread_sigmask(SIG_BLOCK, nullptr, &mask);
      WEFT_CHECK(sigismember(&mask, SIGUSR1) == 1 && sigismember(&mask, SIGUSR2) == 0);
      mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
    });
    InstallFaultHandler(ReportOverflow);
    InstallFaultHandler(ReportOverflow);
    WriteToProtectedPage();
    WriteToProtectedPage();
    std::_Exit(*protected_page);
  };
  EXPECT_EXIT(run(), ExitedWithCode(1), "^$");
}

TEST_F(OverflowDeathTest, OneShotHandlerRunsOnce) {
  const auto run = [] {
    const internal::ScopedTimeout timeout;
    SetHandler([](int, siginfo_t*, void*) { internal::Warn("once"); }, SA_RESETHAND);
    InstallFaultHandler(ReportOverflow);
    WriteToProtectedPage();
  };
  EXPECT_EXIT(run(), KilledBySignal(SIGSEGV), "^weft: once\n($|[^w])");
}

TEST_F(OverflowDeathTest, SigIgnAppliesToSentSignalButNotToFault) {
  const auto run = [] {
    const internal::ScopedTimeout timeout;
    std::signal(SIGSEGV, SIG_IGN);
    InstallFaultHandler(ReportOverflow);
    std::raise(SIGSEGV);
    internal::Warn("survived");
    WriteToProtectedPage();
  };
  EXPECT_EXIT(run(), KilledBySignal(SIGSEGV), "survived");
}

TEST_F(OverflowDeathTest, ChainedHandlerDoesNotLoop) {
  const auto run = [] {
    const internal::ScopedTimeout timeout;
    InstallOverflowHandler();
    SetHandler([](int signal, siginfo_t* info, void* context) {
      internal::Warn("chained");
      previous_action.sa_sigaction(signal, info, context);
    });
    InstallFaultHandler(ReportOverflow);
    WriteToProtectedPage();
  };
  EXPECT_EXIT(run(), KilledBySignal(SIGSEGV), "^weft: chained\n($|[^w])");
}

TEST(IsOverflow, DetectsGuardHitAndStackPointerBelowGuard) {
  const Stack stack{.top = reinterpret_cast<std::byte*>(1 << 30), .size = 1 << 20};
  const auto make_context = [](const std::byte* stack_pointer) {
    ucontext_t context{};
#ifdef __x86_64__
    context.uc_mcontext.gregs[REG_RSP] = reinterpret_cast<greg_t>(stack_pointer);
#else
    context.uc_mcontext.sp = reinterpret_cast<std::uintptr_t>(stack_pointer);
#endif
    return context;
  };
  EXPECT_TRUE(IsOverflow(stack, stack.bottom() - kStackGuardSize, make_context(stack.bottom())));
  EXPECT_FALSE(
      IsOverflow(stack, stack.bottom() - kStackGuardSize - 1, make_context(stack.bottom())));
  EXPECT_FALSE(IsOverflow(stack, nullptr, make_context(stack.top)));
  const std::byte* const far_below = stack.bottom() - (1 << 20);
  EXPECT_TRUE(IsOverflow(stack, far_below - 8, make_context(far_below)));
  EXPECT_TRUE(IsOverflow(stack, far_below + 1000, make_context(far_below)));
  EXPECT_FALSE(IsOverflow(stack, nullptr, make_context(far_below)))
      << "a null dereference is not an overflow";
}

TEST(SignalStack, IsGuardedNestsAndRestoresPreviousStack) {
  std::jthread([] {
    const auto get_signal_stack = [] {
      stack_t stack{};
      sigaltstack(nullptr, &stack);
      return static_cast<std::byte*>(stack.ss_sp);
    };
    const std::byte* original = get_signal_stack();
    {
      const SignalStack outer;
      const std::byte* installed = get_signal_stack();
      EXPECT_TRUE(IsReadable(installed + SignalStack::kSize - 1));
      EXPECT_FALSE(IsReadable(installed - 1));
      const SignalStack inner;
      EXPECT_EQ(get_signal_stack(), installed);
    }
    EXPECT_EQ(get_signal_stack(), original);
  }).join();
}

}  // namespace
}  // namespace weft::stack_testing
