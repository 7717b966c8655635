#include <execinfo.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <thread>

#include "gtest/gtest.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/stack_usage.h"
#include "weft/scheduler/with_stack.h"
#include "weft/sync/chan.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"
#include "weft/tests/stacks/stack_test_util.h"

namespace weft {
namespace {

constexpr std::size_t kHeadroom = 48 * kKiB;

using Stacks = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Procs, Stacks, testing::Values(1, 2, 8));

template <class F>
void RunOnGoroutine(const GoOptions& options, F f) {
  WaitGroup group;
  group.Go(options, f);
}

TEST_P(Stacks, BufferSharedWithChildDoesNotMove) {
  weft::Run({.procs = GetParam()}, [] {
    RunOnGoroutine({}, [] {
      std::array<int, 16> buffer{};
      const Chan<bool> at_max_depth;
      WaitGroup child;
      child.Go([&at_max_depth, data = buffer.data()] {
        at_max_depth.Recv();
        data[3] = 42;
      });
      const auto let_child_write = [&] {
        at_max_depth.Send(true);
        child.Wait();
      };
      EXPECT_EQ(CallAtDepth(2000, let_child_write, kHeadroom), 2000);
      EXPECT_EQ(buffer[3], 42);
    });
  });
}

TEST_P(Stacks, EachGoroutineGetsItsRequestedLimit) {
  weft::Run({.procs = GetParam()}, [] {
    WaitGroup group;
    for (int i = 0; i < 300; ++i) {
      const int frames = 64 << (i % 6);
      group.Go({.stack_limit = 2 * kKiB * frames},
               [frames] { EXPECT_EQ(CallAtDepth(frames, Yield), frames); });
      if (i % 20 == 0) group.Wait();
    }
  });
}

void ExpectOrdinaryCalls() {
  int local = 0;
  EXPECT_EQ(&WithStack(64 * kMiB, [&]() -> int& { return local; }), &local);
  EXPECT_EQ(
      *WithStack(64 * kMiB, [p = std::make_unique<int>(7)]() mutable { return std::move(p); }), 7);
  EXPECT_EQ(CallAtDepth(12'000, [] {}, kHeadroom), 12'000);
  EXPECT_THROW(
      CallAtDepth(12'000, [] { throw std::range_error("deep"); }, kHeadroom), std::range_error);
  errno = 0;
  WithStack(64 * kMiB, [] { errno = EDOM; });
  EXPECT_EQ(errno, EDOM);
}

TEST_P(Stacks, WithStackBehavesAsCallAndExceedsLimit) {
  weft::Run({.procs = GetParam()},
            [] { RunOnGoroutine({.stack_limit = 64 * kKiB}, ExpectOrdinaryCalls); });
}

TEST(WithStack, WorksOnPlainThreadsWithoutARuntime) {
  ExpectOrdinaryCalls();
  std::thread(ExpectOrdinaryCalls).join();
}

TEST_P(Stacks, DefaultStackFitsItsLimitAndMoreFrames) {
  weft::Run({.procs = GetParam()}, [] {
    RunOnGoroutine({}, [] {
      std::array<char, kMiB + (32 << 10)> frame;
      frame.fill(5);
      asm volatile("" : : "r"(frame.data()) : "memory");
      EXPECT_EQ(frame[0], 5);
    });
  });
}

TEST_P(Stacks, WithStackFitsFrameLargerThanLimit) {
  weft::Run({.procs = GetParam()}, [] {
    RunOnGoroutine({}, [] {
      EXPECT_EQ(WithStack(3 * kMiB,
                          [] {
                            std::array<char, 2 * kMiB> frame;
                            frame.fill(5);
                            asm volatile("" : : "r"(frame.data()) : "memory");
                            return frame[0];
                          }),
                5);
    });
  });
}

TEST_P(Stacks, WithStackSwitchesOnlyIfNeededAndReusesSegment) {
  weft::Run({.procs = GetParam()}, [] {
    const ThreadPin pin;
    const auto get_frame_address = [] { return __builtin_frame_address(0); };
    const Stack& own_stack = internal::CurrentGoroutine()->stack;
    EXPECT_TRUE(own_stack.Contains(WithStack(kMiB, get_frame_address)));
    EXPECT_FALSE(own_stack.Contains(WithStack(16 * kMiB, get_frame_address)));
    const std::size_t initial_stack_count = ReadStackUsage().stacks;
    for (int i = 0; i < 1000; ++i) WithStack(16 * kMiB, get_frame_address);
    EXPECT_LE(ReadStackUsage().stacks, initial_stack_count + 16);
  });
}

TEST_P(Stacks, WithStackBacktracesCrossSegments) {
  weft::Run({.procs = GetParam()}, [] {
    const auto count_frames = [] {
      std::array<void*, 64> frames{};
      return backtrace(frames.data(), frames.size());
    };
    EXPECT_GT(WithStack(16 * kMiB, count_frames), count_frames());
  });
}

TEST_P(Stacks, WithStackWaitsAndBlocksOnSegments) {
  weft::Run({.procs = GetParam()}, [] {
    WaitGroup group;
    for (int i = 0; i < 20; ++i) {
      group.Go([] {
        const auto wait = [] {
          Sleep(std::chrono::microseconds(50));
          EXPECT_EQ(Blocking([] { return CallAtDepth(400, [] {}, kHeadroom); }), 400);
          Yield();
        };
        for (int round = 0; round < 5; ++round) EXPECT_EQ(CallAtDepth(600, wait, kHeadroom), 600);
      });
    }
  });
}

TEST(WithStack, IsPreemptedOnASegment) {
  weft::Run({.procs = 1}, [] {
    std::atomic<bool> spinning = false;
    WaitGroup group;
    group.Go([&] {
      const auto spin = [&] {
        for (spinning = true; spinning;) {
        }
      };
      EXPECT_EQ(CallAtDepth(600, spin, kHeadroom), 600);
    });
    SleepUntil([&] { return spinning.load(); });
    spinning = false;
  });
}

TEST_P(Stacks, LiveRangesCoverTheFramesOnEverySegment) {
  weft::Run({.procs = GetParam()}, [] {
    const Chan<internal::Goroutine*> parked;
    const Chan<bool> release;
    std::array<const void*, 3> frames{};
    WaitGroup group;
    group.Go([&] {
      frames[2] = __builtin_frame_address(0);
      WithStack(2 * kMiB, [&] {
        frames[1] = __builtin_frame_address(0);
        WithStack(8 * kMiB, [&] {
          frames[0] = __builtin_frame_address(0);
          parked.Send(internal::CurrentGoroutine());
          release.Recv();
        });
      });
    });
    internal::Goroutine* target = parked.Recv().value_or(nullptr);
    std::size_t range_count = 0;
    std::size_t covered_count = 0;
    const auto visit = [&](internal::Goroutine& goroutine, const internal::StopPoint& point) {
      ForEachLiveRange(goroutine, point, [&](const internal::LiveRange& range) {
        const void* frame = frames[range_count++ % frames.size()];
        covered_count += range.address <= frame && frame < range.address + range.bytes.size() &&
                         FindOnStack(goroutine, frame, sizeof(void*)) == frame;
      });
    };
    {
      internal::StopTheWorldLock lock(internal::StopMode::kAnywhere);
      EXPECT_TRUE(ForEachSuspended(lock, {&target, 1}, kNever, visit));
    }
    EXPECT_EQ(range_count, 3);
    EXPECT_EQ(covered_count, 3);
    release.Close();
  });
}

TEST_P(Stacks, StackMeterIgnoresPreviousUseOfStack) {
  weft::Run({.procs = GetParam()}, [] {
    for (int round = 0; round < 10; ++round) {
      RunOnGoroutine({}, [] { CallAtDepth(150, [] {}); });
      RunOnGoroutine({}, [] {
        const StackMeter meter;
        const std::size_t tolerance = 16 * kKiB + 2 * internal::GetPageSize();
        EXPECT_LE(meter.high_water_mark(), tolerance);
        CallAtDepth(50, [] {});
        EXPECT_GE(meter.high_water_mark(), 50 * kKiB);
        EXPECT_LE(meter.high_water_mark(), 75 * kKiB + tolerance);
      });
    }
  });
}

}  // namespace
}  // namespace weft
