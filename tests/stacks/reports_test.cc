#include <sys/mman.h>

#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdint>
#include <string>
#include <thread>

#include "glog/logging.h"
#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/stack_usage.h"
#include "weft/scheduler/with_stack.h"
#include "weft/stack/testing/kernel.h"
#include "weft/sync/chan.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"
#include "weft/tests/stacks/stack_test_util.h"

namespace weft {
namespace {

const testing::ExitedWithCode kFatal(2);

void OverflowStack() {
  CallAtDepth(INT_MAX, [] {});
}

template <class F>
void RunFatalGoroutine(const GoOptions& options, F f, int procs = 2) {
  weft::Run({.procs = procs}, [&] {
    WaitGroup group;
    group.Go(options, f);
  });
}

// Returns once `goroutine_count` more goroutines are waiting forever.
void StartParkedGoroutines(int goroutine_count) {
  static const Chan<bool> never_ready;
  WaitGroup started;
  started.Add(goroutine_count);
  for (int i = 0; i < goroutine_count; ++i) {
    Go([&] {
      started.Done();
      never_ready.Recv();
    });
  }
}

TEST(OverflowDeathTest, IsDetectedInOldGoroutineAmongMany) {
  const auto overflow_among_many = [] {
    // On a kernel without guard regions, one mapping for each stack reaches vm.max_map_count
    // sooner.
    const bool is_pooled =
        internal::GetSchedulerComponents().stack_allocator.name() == std::string("pooled");
    StartParkedGoroutines(is_pooled ? 200'000 : 20'000);
    OverflowStack();
  };
  for (const int procs : {1, 2, 8}) {
    EXPECT_EXIT(RunFatalGoroutine({.name = "oldest"}, overflow_among_many, procs), kFatal,
                "stack overflow: goroutine 2 \"oldest\" has used its limit of 1024 KiB");
  }
}

std::array<const volatile char*, 8> neighbors;

[[gnu::noinline]] void UseHugeFrame() {
  std::array<char, 2 * kMiB> frame;
  frame.fill(0);
  asm volatile("" : : "r"(frame.data()) : "memory");
}

void OverflowAmongNeighbors(void (*overflow)()) {
  internal::SetFatalHook([] {
    for (const volatile char* neighbor : neighbors) WEFT_CHECK(*neighbor == 'n');
    internal::Warn("neighbors intact");
  });
  const Chan<bool> ready;
  for (const volatile char*& neighbor : neighbors) {
    Go([&] {
      neighbor = static_cast<char*>(__builtin_memset(__builtin_alloca(16), 'n', 16));
      ready.Send(true);
      Sleep(std::chrono::hours(1));
    });
    ready.Recv();
  }
  overflow();
}

TEST(OverflowDeathTest, LeavesNeighboringStacksIntact) {
  for (void (*overflow)() : {OverflowStack, UseHugeFrame}) {
    for (const int procs : {1, 2, 8}) {
      EXPECT_EXIT(RunFatalGoroutine(
                      {.name = "big"}, [=] { OverflowAmongNeighbors(overflow); }, procs),
                  kFatal, "\"big\" has used its limit of 1024 KiB.*neighbors intact");
    }
  }
}

TEST(OverflowDeathTest, OnASegmentNamesTheSegment) {
  const auto overflow = [] {
    WithStack(16 * kMiB, [] {
      Yield();
      OverflowStack();
    });
  };
  EXPECT_EXIT(RunFatalGoroutine({.name = "deep"}, overflow), kFatal,
              "\"deep\" has used its segment of 32768 KiB; ask WithStack");
  EXPECT_EXIT(std::thread(overflow).join(), kFatal, "a plain thread has used its segment");
}

TEST(OverflowDeathTest, AfterASegmentNamesTheLimit) {
  const auto overflow = [] {
    WithStack(kMiB, Yield);
    OverflowStack();
  };
  EXPECT_EXIT(RunFatalGoroutine({.stack_limit = 100 * kKiB}, overflow), kFatal,
              "its limit of 100 KiB");
}

TEST(OverflowDeathTest, IsReportedBeforeLaterFailureHandler) {
  const auto after_glog = [](void (*crash)()) {
    RunFatalGoroutine({}, [crash] {
      google::InstallFailureSignalHandler();
      crash();
    });
  };
  EXPECT_EXIT(after_glog(OverflowStack), kFatal, "stack overflow: goroutine 2");
  const auto write_to_protected_page = [] {
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) =
        1;
  };
  EXPECT_EXIT(after_glog(write_to_protected_page), testing::KilledBySignal(SIGSEGV), "Aborted at");
}

TEST(PackingDeathTest, AccessToPackedStackNamesBothGoroutines) {
  if (!weft::Run(CanPackStacks)) GTEST_SKIP() << "the kernel has no guard regions";
  const auto access_packed_stack = [] {
    const Chan<volatile char*> addresses;
    Go({.name = "owner", .private_stack = true}, [&] {
      addresses.Send(static_cast<char*>(__builtin_alloca(1)));
      Sleep(std::chrono::hours(1));
    });
    volatile char* local = addresses.Recv().value_or(nullptr);
    SleepUntil([] { return ReadStackUsage().packed_stacks == 1; });
    *local = 1;
  };
  EXPECT_EXIT(RunFatalGoroutine({.name = "accessor"}, access_packed_stack), kFatal,
              "\"accessor\" touched .* goroutine [0-9]+ \"owner\".* promised private_stack");
}

// Runs `f` as under `ulimit -v`.
void RunWithLimitedAddressSpace(int procs, void (*f)()) {
  const auto limited = [f] {
    stack_testing::LimitAddressSpace(256 * kMiB);
    f();
  };
  RunFatalGoroutine({}, limited, procs);
}

TEST(ExhaustionDeathTest, IsReported) {
  // They start one at a time, so that stacks run out before goroutine records do.
  const auto many = [] {
    for (int i = 0; i < 5000; ++i) StartParkedGoroutines(1);
  };
  const auto large = [] { WaitGroup().Go({.stack_limit = 1 << 30}, [] {}); };
  const auto segment = [] { WithStack(500 * kMiB, [] {}); };
  for (const int procs : {1, 2, 8}) {
    EXPECT_EXIT(RunWithLimitedAddressSpace(procs, many), kFatal,
                "cannot allocate a stack of 1048576 bytes for goroutine .*Cannot allocate memory");
    EXPECT_EXIT(RunWithLimitedAddressSpace(procs, large), kFatal,
                "cannot allocate a stack of 1073741824 bytes");
    EXPECT_EXIT(RunWithLimitedAddressSpace(procs, segment), kFatal,
                "cannot allocate a stack segment of 1073741824 bytes");
  }
}

TEST(ExhaustionDeathTest, IsNotCausedByASpareSegment) {
  const auto two_segments = [] {
    stack_testing::LimitAddressSpace(1400 * kMiB);
    WithStack(300 * kMiB, [] {});
    WithStack(200 * kMiB, [] { _exit(0); });
  };
  EXPECT_EXIT(RunFatalGoroutine({}, two_segments, /*procs=*/1), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(two_segments(), testing::ExitedWithCode(0), "");
}

TEST(MisuseDeathTest, IsReported) {
  EXPECT_EXIT(WithStack(SIZE_MAX, [] {}), kFatal, "a stack has 1 GiB at most");
  EXPECT_EXIT(StackMeter(), kFatal, "not on a plain thread");
  const auto read_on_other_goroutine = [] {
    const StackMeter meter;
    WaitGroup().Go([&] { meter.high_water_mark(); });
  };
  EXPECT_EXIT(RunFatalGoroutine({}, read_on_other_goroutine), kFatal,
              "only goroutine 2, which made this");
}

}  // namespace
}  // namespace weft
