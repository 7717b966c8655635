// These tests wait for the scavenger, which takes seconds, so most use only one processor count.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <numeric>
#include <source_location>
#include <utility>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/stack_usage.h"
#include "weft/scheduler/with_stack.h"
#include "weft/stack/testing/kernel.h"
#include "weft/sync/chan.h"
#include "weft/sync/group.h"
#include "weft/sync/signal_watcher.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"
#include "weft/tests/stacks/stack_test_util.h"

namespace weft {
namespace {

std::size_t GetResidentBytes() { return ReadStackUsage().resident_bytes; }

// ReadStackUsage is slow with many stacks, so this polls less often than SleepUntil.
void WaitForScavenger(absl::FunctionRef<bool()> condition,
                      std::source_location location = std::source_location::current()) {
  RepeatUntil(condition, [] { Sleep(std::chrono::milliseconds(20)); }, location);
}

TEST(Memory, LongWaitReleasesUnusedStackPages) {
  weft::Run({.procs = 2}, [] {
    constexpr std::size_t kGoroutineCount = 200;
    const Chan<bool> release;
    WaitGroup at_max_depth;
    at_max_depth.Add(kGoroutineCount);
    WaitGroup group;
    const auto recurse_then_wait = [&] {
      CallAtDepth(150, [] {});
      at_max_depth.Done();
      release.Recv();
    };
    for (std::size_t i = 0; i < kGoroutineCount / 2; ++i) {
      group.Go([&] {
        const StackMeter meter;
        EXPECT_EQ(CallAtDepth(2, recurse_then_wait), 2);
        EXPECT_GE(meter.high_water_mark(), 150 * kKiB);
      });
      group.Go([&] {
        EXPECT_EQ(WithStack(kMiB, [&] { return CallAtDepth(2, recurse_then_wait); }), 2);
      });
    }
    at_max_depth.Wait();
    WaitForScavenger([] {
      return GetResidentBytes() < kGoroutineCount * (16 * kKiB + internal::GetPageSize());
    });
    release.Close();
  });
}

TEST(Memory, FrequentlyWokenGoroutineIsShrunk) {
  weft::Run({.procs = 2}, [] {
    CallAtDepth(4000, [] {});
    EXPECT_GT(GetResidentBytes(), 4 * kMiB);
    WaitForScavenger([] { return GetResidentBytes() < kMiB; });
  });
}

TEST(Memory, PlainThreadReleasesMostOfLargeSegment) {
  const std::size_t initial_bytes = stack_testing::ReadProcStatusBytes("RssAnon");
  EXPECT_EQ(WithStack(100 * kMiB, [] { return CallAtDepth(64'000, [] {}); }), 64'000);
  EXPECT_LT(stack_testing::ReadProcStatusBytes("RssAnon"), initial_bytes + (16 * kMiB));
}

using MemoryAtProcs = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, MemoryAtProcs, testing::Values(1, 2, 8));

TEST_P(MemoryAtProcs, IsReleasedAfterBurstThatEndsOnOtherProcessors) {
  weft::Run({.procs = GetParam()}, [] {
    // The 50,000 goroutines run in batches that fit in any machine's memory.
    constexpr int kBatchSize = 2500;
    for (int batch = 0; batch < 20; ++batch) {
      const Chan<bool> release;
      WaitGroup at_max_depth;
      at_max_depth.Add(kBatchSize);
      WaitGroup group;
      for (int i = 0; i < kBatchSize; ++i) {
        group.Go([&] {
          CallAtDepth(64, [&] {
            at_max_depth.Done();
            release.Recv();
          });
        });
      }
      at_max_depth.Wait();
      if (batch == 0) {
        EXPECT_GE(GetResidentBytes(), kBatchSize * 64 * kKiB);
      }
      release.Close();
    }
    // Idle processors' caches are emptied too, so only the main goroutine has a stack.
    WaitForScavenger([] { return ReadStackUsage().stacks == 1 && GetResidentBytes() < kMiB; });
  });
}

TEST(Memory, BusyProcessorReleasesCachedStacks) {
  weft::Run({.procs = 1}, [] {
    WithStack(32 * kMiB,
              [] { CallAtDepth(8000, [] { EXPECT_GT(GetResidentBytes(), 7 * kMiB); }); });
    YieldUntil([] { return GetResidentBytes() <= kMiB; });
  });
}

// Expects a local array, and a pointer into it, to be unchanged after `wait`.
void ExpectLocalsPreservedAcross(absl::FunctionRef<void()> wait) {
  std::array<std::uint64_t, 32> local{};
  std::iota(local.begin(), local.end(), GoroutineId());
  const std::uint64_t* volatile pointer = local.data();
  wait();
  EXPECT_EQ(pointer, local.data());
  for (std::size_t i = 0; i < local.size(); ++i) EXPECT_EQ(pointer[i], GoroutineId() + i);
}

TEST(Packing, PacksOnlyEligibleStacksAndRestoresThem) {
  if (!weft::Run(CanPackStacks)) GTEST_SKIP() << "the kernel has no guard regions";
  weft::Run({.procs = 8}, [] {
    constexpr std::size_t kGoroutineCount = 2000;
    const Chan<int> numbers;
    const Chan<bool> release;
    std::atomic<std::size_t> sum = 0;
    WaitGroup group;
    const auto wait = [&] { ExpectLocalsPreservedAcross([&] { release.Recv(); }); };
    group.Go(wait);
    group.Go({.pin_thread = true, .private_stack = true}, wait);
    group.Go({.private_stack = true}, [&] { WithStack(kMiB, wait); });
    group.Go({.private_stack = true}, [&] { CallAtDepth(100, wait); });
    for (std::size_t i = 0; i < kGoroutineCount; ++i) {
      group.Go({.private_stack = true},
               [&] { ExpectLocalsPreservedAcross([&] { sum += numbers.Recv().value_or(0); }); });
    }
    WaitForScavenger([] { return ReadStackUsage().packed_stacks >= kGoroutineCount; });
    const StackUsage usage = ReadStackUsage();
    EXPECT_EQ(usage.packed_stacks, kGoroutineCount);
    EXPECT_LT(usage.resident_bytes + usage.packed_bytes, kGoroutineCount * internal::GetPageSize());

    for (std::size_t i = 0; i < kGoroutineCount; ++i) numbers.Send(3);
    release.Close();
    group.Wait();
    EXPECT_EQ(sum, 3 * kGoroutineCount);
    EXPECT_EQ(ReadStackUsage().packed_stacks, 0);
  });
  EXPECT_LT(internal::GetSchedulerComponents().stack_packer.stats().store_bytes, 100 * kKiB);
}

// Starts goroutines with private stacks in `group`.
struct PrivateStackGroup {
  void Go(auto f) { group.Go({.private_stack = true}, std::move(f)); }

  WaitGroup& group;
};

TEST(Packing, SkipsPrivateStackThatRuntimeShares) {
  if (!weft::Run(CanPackStacks)) GTEST_SKIP() << "the kernel has no guard regions";
  weft::Run({.procs = 2}, [] {
    const Chan<bool> release;
    WaitGroup all;
    PrivateStackGroup private_stacks{all};
    const internal::Goroutine& wait_group_owner =
        GoUntilParked(private_stacks, [release] { WaitGroup().Go([release] { release.Recv(); }); });
    const internal::Goroutine& group_owner = GoUntilParked(private_stacks, [release] {
      Group group;
      group.Go([release] { release.Recv(); });
      release.Recv();
      EXPECT_TRUE(group.Wait().ok());
    });
    const internal::Goroutine& watcher_owner = GoUntilParked(private_stacks, [] {
      const SignalWatcher watcher{SIGUSR1};
      EXPECT_EQ(watcher.chan().Recv(), SIGUSR1);
    });
    const auto is_packed = [](const internal::Goroutine& goroutine) {
      return goroutine.HasFlags(internal::Goroutine::kPacked);
    };
    WaitForScavenger([&] { return is_packed(watcher_owner); });
    // The scavenger packs this goroutine in a later scan, so by then it has skipped the first two.
    const internal::Goroutine& sentinel =
        GoUntilParked(private_stacks, [release] { release.Recv(); });
    WaitForScavenger([&] { return is_packed(sentinel); });
    EXPECT_FALSE(is_packed(wait_group_owner));
    EXPECT_FALSE(is_packed(group_owner));
    kill(getpid(), SIGUSR1);
    release.Close();
  });
}

TEST(Packing, RacesWithWakeUpsAndScans) {
  if (!weft::Run(CanPackStacks)) GTEST_SKIP() << "the kernel has no guard regions";
  weft::Run({.procs = 2}, [] {
    constexpr int kGoroutineCount = 4000;
    std::array<std::atomic<internal::Goroutine*>, kGoroutineCount + 1> sleepers{};
    WaitGroup group;
    for (int i = 0; i < kGoroutineCount; ++i) {
      group.Go({.private_stack = true}, [&, i] {
        sleepers[i] = internal::CurrentGoroutine();
        // The wake-ups are spread over the interval in which the scavenger packs the stacks.
        ExpectLocalsPreservedAcross([i] { Sleep(std::chrono::microseconds(1'000'000 + i * 200)); });
      });
    }
    // This goroutine waits until a scan has seen a packed stack, however slow the scavenger is.
    const Chan<bool> packed_stack_scanned;
    group.Go({.private_stack = true}, [&] {
      sleepers[kGoroutineCount] = internal::CurrentGoroutine();
      ExpectLocalsPreservedAcross([&] { packed_stack_scanned.Recv(); });
    });
    bool saw_packed_stack = false;
    std::size_t invalid_range_count = 0;
    const auto scan = [&](internal::Goroutine& goroutine, const internal::StopPoint& point) {
      saw_packed_stack |= goroutine.HasFlags(internal::Goroutine::kPacked);
      ForEachLiveRange(goroutine, point, [&](const internal::LiveRange& range) {
        invalid_range_count +=
            FindOnStack(goroutine, range.address, range.bytes.size()) != range.bytes.data() ||
            !stack_testing::IsReadable(range.bytes.data());
      });
    };
    int index = 0;
    const auto scan_next_goroutine = [&] {
      index = (index + 7) % (kGoroutineCount + 1);
      if (internal::Goroutine* target = sleepers[index]) {
        internal::StopTheWorldLock lock(internal::StopMode::kAnywhere);
        EXPECT_TRUE(ForEachSuspended(lock, {&target, 1}, kNever, scan));
      }
      if (saw_packed_stack) packed_stack_scanned.Close();
      Sleep(std::chrono::microseconds(200));
    };
    RepeatUntil([&] { return group.TryWait(); }, scan_next_goroutine);
    EXPECT_EQ(invalid_range_count, 0);
  });
}

}  // namespace
}  // namespace weft
