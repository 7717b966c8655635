// Tests of stack guards on kernels without guard regions.

#include <sys/mman.h>

#include <barrier>
#include <cstddef>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/process_limits.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/stack/testing/kernel.h"
#include "weft/testing/test_util.h"
#include "weft/tests/deployment/child_process.h"
#include "weft/weft.h"

namespace weft {
namespace {

// With the default vm.max_map_count, this many stacks cannot all have guards.
constexpr int kMoreGoroutinesThanGuards = 35'000;

void RunOnOldKernel(int procs, absl::FunctionRef<void()> body) {
  RunInChildProcess([&] {
    stack_testing::DenyGuardRegions();
    SkipUnless(internal::GetSchedulerComponents().stack_allocator.needs_arming(),
               "an allocator that arms stacks");
    weft::Run({.procs = procs, .stack_limit = 64 << 10}, body);
  });
}

void CheckOwnGuard() {
  const Stack& stack = internal::GetInnermostStack(*internal::CurrentGoroutine());
  WEFT_CHECK(!stack_testing::IsReadable(stack.bottom() - 1));
}

TEST(OldKernel, TwentyThousandGoroutinesStayOnFastPath) {
  RunOnOldKernel(2, [] {
    SkipUnless(internal::ReadMaxMapCount() >= 65'530, "at least the default vm.max_map_count");
    const ScopedParkedGoroutines parked(20'000, &CheckOwnGuard);
    int disarmed_count = 0;
    internal::ForEachGoroutineRecord([&](const internal::Goroutine& goroutine) {
      disarmed_count += goroutine.HasFlags(internal::Goroutine::kDisarmed) ? 1 : 0;
    });
    EXPECT_EQ(disarmed_count, 0);
  });
}

using OldKernelAtProcs = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, OldKernelAtProcs, testing::Values(1, 2, 8));

TEST_P(OldKernelAtProcs, RunningGoroutineAlwaysHasGuard) {
  RunOnOldKernel(GetParam(), [] {
    const Chan<bool> release;
    WaitGroup started;
    WaitGroup finished;
    started.Add(kMoreGoroutinesThanGuards);
    const auto wait = [&] {
      CheckOwnGuard();
      Yield();
      CheckOwnGuard();
      started.Done();
      release.Recv();
      CheckOwnGuard();
    };
    for (int i = 0; i < kMoreGoroutinesThanGuards; ++i) {
      finished.Go([&, i] {
        if (i % 16 == 0) {
          WithStack(128 << 10, wait);
        } else if (i % 16 == 1) {
          WaitGroup().Go(wait);  // The parent calls its child, and is parked meanwhile.
        } else {
          wait();
        }
        CheckOwnGuard();
      });
    }
    started.Wait();
    CheckOwnGuard();
    release.Close();
  });
}

TEST(OldKernel, GuardsAdaptToMappingsOfProgram) {
  RunOnOldKernel(2, [] {
    const std::size_t max_map_count = internal::ReadMaxMapCount();
    SkipUnless(max_map_count < 100'000, "a vm.max_map_count that it can reach quickly");
    // Creating a thread needs mappings too, so the threads start first.
    SleepUntil([] { return ReadStats().threads >= 5; });
    const std::size_t page_count = max_map_count - 10'000;
    const std::size_t page_size = internal::GetPageSize();
    auto* const pages = static_cast<std::byte*>(internal::MapPages(page_count * page_size));
    for (std::size_t page = 0; page < page_count; page += 2) {
      ASSERT_EQ(mprotect(pages + (page * page_size), page_size, PROT_NONE), 0);
    }
    const ScopedParkedGoroutines parked(10'000, &CheckOwnGuard);
  });
}

TEST(OldKernel, GuardsMakeRoomForThreads) {
  RunOnOldKernel(2, [] {
    constexpr int kThreadCount = 200;
    constexpr std::size_t kMappingsPerThread = 4;
    const ScopedParkedGoroutines parked(kMoreGoroutinesThanGuards);
    const auto count_armed = [] {
      int count = 0;
      internal::ForEachGoroutineRecord([&](const internal::Goroutine& goroutine) {
        count += goroutine.IsAlive() && !goroutine.HasFlags(internal::Goroutine::kDisarmed) ? 1 : 0;
      });
      return count;
    };
    std::barrier barrier(kThreadCount);
    RunInParallel(kThreadCount, [&](int /*index*/) { barrier.arrive_and_wait(); });
    const std::size_t guard_mapping_count = 2 * count_armed();
    EXPECT_LE((guard_mapping_count * 8 / 7) + (kThreadCount * kMappingsPerThread),
              internal::ReadMaxMapCount() * 3 / 4);
  });
}

}  // namespace
}  // namespace weft
