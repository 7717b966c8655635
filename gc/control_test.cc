#include "weft/gc/control.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/test_support.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/testing/simulate.h"
#include "weft/testing/test_util.h"
#include "weft/weft.h"

namespace weft::gc {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t kMiB = 1 << 20;

struct Block {
  Ptr<Block> next;
  std::array<char, 4096 - sizeof(Ptr<Block>)> bytes{};
};

Ptr<Block> AllocateList(std::size_t bytes) {
  Ptr<Block> head;
  for (std::size_t allocated = 0; allocated < bytes; allocated += sizeof(Block)) {
    head = New<Block>(head);
  }
  return head;
}

std::size_t CountListBytes(const Ptr<Block>& head) {
  std::size_t bytes = 0;
  for (const Block* block = head.get(); block != nullptr; block = block->next.get()) {
    bytes += sizeof(Block);
  }
  return bytes;
}

// Returns the number of cycles that finished during the call.
std::uint64_t AllocateGarbage(std::size_t bytes) {
  const std::uint64_t before = ReadStats().cycles;
  for (std::size_t allocated = 0; allocated < bytes; allocated += sizeof(Block)) New<Block>();
  return ReadStats().cycles - before;
}

WEFT_TEST(Collect, RunsOneCycleAndUpdatesStats) {
  const ScopedSettings settings({.growth_percent = Settings::kOff});
  const Ptr<Block> live = AllocateList(kMiB);
  for (const Mode mode : kModes) {
    Collect();
    const Stats before = ReadStats();
    RunOnTemporaryGoroutine([] { AllocateGarbage(4 * kMiB); });
    EXPECT_GE(ReadStats().heap_bytes, before.heap_bytes + (3 * kMiB));
    Collect(mode);
    const Stats after = ReadStats();
    EXPECT_EQ(after.cycles, before.cycles + 1);
    EXPECT_GE(after.pauses - before.pauses, mode == Mode::kBackground ? 2U : 1U);
    EXPECT_GT(after.total_pause, before.total_pause);
    EXPECT_GE(after.longest_pause, after.recent_pauses.back());
    EXPECT_EQ(after.allocated_bytes, before.allocated_bytes + (4 * kMiB));
    EXPECT_GE(after.live_bytes, kMiB);
    EXPECT_LE(after.span_bytes, before.span_bytes + kMiB);
  }
}

WEFT_TEST(Collect, SupportsConcurrentCallers) {
  WaitGroup group;
  for (int i = 0; i < 9; ++i) {
    group.Go([mode = kModes[i % kModes.size()]] {
      const Ptr<Block> live = AllocateList(kMiB / 8);
      for (int round = 0; round < 3; ++round) {
        const std::uint64_t before = ReadStats().cycles;
        Collect(mode);
        EXPECT_GT(ReadStats().cycles, before);
      }
      EXPECT_EQ(CountListBytes(live), kMiB / 8);
    });
  }
}

WEFT_TEST(GrowthPercent, DeterminesCycleFrequency) {
  const auto count_cycles = [](int percent) {
    const ScopedSettings settings({.growth_percent = percent});
    Collect();
    return AllocateGarbage(32 * kMiB);
  };
  EXPECT_EQ(count_cycles(Settings::kOff), 0U);
  const std::uint64_t default_cycle_count = count_cycles(100);
  EXPECT_GE(default_cycle_count, 1U);
  EXPECT_GT(count_cycles(10), default_cycle_count);
}

WEFT_TEST(GrowthPercent, GoalIsProportionalToLiveBytes) {
  const ScopedSettings settings({.growth_percent = 50});
  const Ptr<Block> live = AllocateList(16 * kMiB);
  Collect();
  const Stats stats = ReadStats();
  EXPECT_NEAR(stats.goal_bytes, 1.5 * stats.live_bytes, kMiB);
}

WEFT_TEST(MemoryLimit, IsEnforcedByCollecting) {
  struct Destructible {
    Counted counted;
    Block block;
  };
  const ScopedSettings settings({.growth_percent = Settings::kOff, .memory_limit = 2 * kMiB});
  WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    group.Go([] {
      for (int round = 0; round < 500; ++round) {
        New<Block>();
        New<Destructible>();
      }
    });
  }
  group.Wait();
  EXPECT_LE(ReadStats().span_bytes, 2 * kMiB);
  CollectAndDestroy();
}

WEFT_TEST(MemoryLimit, CollectsAndThenThrowsOutOfMemory) {
  const ScopedSettings settings({.memory_limit = 4 * kMiB});
  // A plain thread's stack is not scanned, so no stale pointer keeps the list alive.
  RunOnPlainThread([] {
    const std::uint64_t before = ReadStats().cycles;
    const auto throws_with_limit = ThrowsMessage<OutOfMemory>(HasSubstr("memory_limit is 4194304"));
    EXPECT_THAT([] { AllocateList(5 * kMiB); }, throws_with_limit);
    EXPECT_GT(ReadStats().cycles, before);
    EXPECT_THAT([] { Vector<char>().reserve(5 * kMiB); }, throws_with_limit);
    EXPECT_EQ(CountListBytes(AllocateList(2 * kMiB)), 2 * kMiB);
  });
}

WEFT_TEST(MemoryLimit, FailedPushBackDoesNotMoveItsArgument) {
  const ScopedSettings settings({.memory_limit = 4 * kMiB});
  RunOnPlainThread([] {
    Vector<std::unique_ptr<int>> full(2 * kMiB / sizeof(void*));
    auto value = std::make_unique<int>();
    EXPECT_THROW(full.push_back(std::move(value)), OutOfMemory);
    EXPECT_NE(value, nullptr);
  });
  CollectAndDestroy();
}

std::size_t ReadDataSegmentBytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string token; status >> token && token != "VmData:";) {
  }
  status >> kibibytes;
  return kibibytes << 10;
}

TEST(OutOfMemory, IsThrownWhenKernelRefusesMemory) {
  constexpr std::size_t kBufferCount = 1 << 14;
  std::vector<Vector<char>> buffers(kBufferCount);
  Collect();  // Reserves the heap and its tables before the limit is lowered.
  rlimit original_limit{};
  ASSERT_EQ(getrlimit(RLIMIT_DATA, &original_limit), 0);
  const rlimit lowered_limit{.rlim_cur = ReadDataSegmentBytes() + (3 * kMiB),
                             .rlim_max = original_limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_DATA, &lowered_limit), 0);
  rlimit actual_limit{};
  ASSERT_EQ(getrlimit(RLIMIT_DATA, &actual_limit), 0);
  if (actual_limit.rlim_cur != lowered_limit.rlim_cur) {
    GTEST_SKIP() << "an emulator ignores the limit";
  }
  std::string message;
  try {
    for (Vector<char>& buffer : buffers) buffer.reserve(8000);
  } catch (const OutOfMemory& error) {
    message = error.what();
  }
  ASSERT_EQ(setrlimit(RLIMIT_DATA, &original_limit), 0);
  EXPECT_THAT(message, HasSubstr("it cannot grow"));
}

bool IsResident(std::uintptr_t address) {
  const std::uintptr_t page = address / getpagesize() * getpagesize();
  unsigned char resident = 0;
  EXPECT_EQ(mincore(reinterpret_cast<void*>(page), 1, &resident), 0);
  return (resident & 1) != 0;
}

// Returns an address in the middle of the dead object.
std::uintptr_t AllocateLargeGarbage() {
  const Vector<int> large(kMiB / 4, 1);
  return reinterpret_cast<std::uintptr_t>(&large[large.size() / 2]);
}

TEST(Memory, IsReleasedOnRequest) {
  const std::uintptr_t garbage = AllocateLargeGarbage();
  EXPECT_TRUE(IsResident(garbage));
  ReleaseMemory();
  EXPECT_FALSE(IsResident(garbage));
  EXPECT_EQ(ReadStats().idle_bytes, 0U);
}

TEST(Memory, IsReleasedByAnIdleRuntimeAfterAForcedCycle) {
  const ScopedSettings settings({.force_period = 100ms});
  const std::uintptr_t garbage = AllocateLargeGarbage();
  const std::uint64_t before = ReadStats().cycles;
  const Runtime runtime({.procs = 1});
  SleepUntil([&] { return !IsResident(garbage); });
  EXPECT_GT(ReadStats().cycles, before);
}

TEST(Memory, IsPoisonedOnceFreed) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  const int* freed = New<int>(1).get();
  Collect();
  EXPECT_TRUE(__asan_address_is_poisoned(freed));
#else
  if (!internal::heap::kPoisoningEnabled) GTEST_SKIP() << "only debug builds poison freed memory";
  const unsigned char* freed = New<unsigned char>(1).get();
  Collect();
  EXPECT_EQ(*freed, internal::heap::kPoisonByte);
#endif
}

TEST(ForcedCycleDeathTest, DoesNotRunOnAnEmptyHeap) {
  // This style starts a new process, whose heap has never been used.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_with_cycle_count = [] {
    Configure({.force_period = 1ms});
    // The scavenger runs this task after the collector's, which Configure has added.
    static std::atomic<int> task_run_count = 0;
    internal::AddPeriodicTask([](Nanos /*now*/) { return ++task_run_count < 2; });
    weft::Run([] { SleepUntil([] { return task_run_count >= 2; }); });
    std::_Exit(static_cast<int>(ReadStats().cycles));
  };
  EXPECT_EXIT(exit_with_cycle_count(), testing::ExitedWithCode(0), "");
}

TEST(PlainThreads, CollectWithNoRuntime) {
  const ScopedSettings settings({.growth_percent = 10, .verify = true});
  const std::uint64_t before = ReadStats().cycles;
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        const Ptr<Block> live = AllocateList(kMiB);
        for (int i = 0; i < 2000; ++i) New<Counted>()->next = New<Counted>();
        AllocateGarbage(4 * kMiB);
        EXPECT_EQ(CountListBytes(live), kMiB);
      });
    }
  }
  EXPECT_GT(ReadStats().cycles, before);
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

TEST(PlainThreads, AllocateWhileRuntimesStartAndStop) {
  const ScopedSettings settings({.growth_percent = 2, .verify = true});
  const Ptr<Block> live = AllocateList(kMiB);
  {
    const std::jthread thread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) New<Counted>()->next = New<Counted>();
    });
    for (int i = 0; i < 20; ++i) {
      weft::Run({.procs = 1 + (i % 3)}, [] { AllocateGarbage(kMiB / 2); });
    }
  }
  EXPECT_EQ(CountListBytes(live), kMiB);
  CollectAndDestroy();
  EXPECT_EQ(Counted::instance_count, 0);
}

WEFT_TEST(AwaitDestructors, DoesNotWaitForDestructorsQueuedLater) {
  static std::atomic<int> started_count;
  static std::atomic<int> finished_count;
  static std::atomic<bool> await_returned;
  started_count = 0;
  finished_count = 0;
  await_returned = false;
  struct Later {
    ~Later() {
      ++started_count;
      SleepUntil([] { return await_returned.load(); });
      ++finished_count;
    }
  };
  struct Earlier {
    ~Earlier() {
      ++started_count;
      SleepUntil([] { return started_count == 2; });
      ++finished_count;
    }
  };
  RunOnPlainThread([] { New<Earlier>(); });
  Collect();
  SleepUntil([] { return started_count == 1; });
  WaitGroup group;
  GoUntilParked(group, [] {
    AwaitDestructors();
    EXPECT_EQ(finished_count, 1) << "only ~Earlier should have finished";
    await_returned = true;
  });
  RunOnPlainThread([] { New<Later>(); });
  Collect();
  SleepUntil([] { return finished_count == 2; });
}

WEFT_TEST(AwaitDestructors, MayBeCalledByDestructors) {
  struct AwaitsInDestructor {
    ~AwaitsInDestructor() {
      AwaitDestructors();
      ++*returned_count;
    }
    std::atomic<int>* returned_count;
  };
  std::atomic<int> returned_count = 0;
  RunOnPlainThread([&] {
    New<AwaitsInDestructor>(&returned_count);
    New<AwaitsInDestructor>(&returned_count);
  });
  Collect();
  // Unlike the destructors' own calls, this call waits for both destructors.
  AwaitDestructors();
  EXPECT_EQ(returned_count, 2);
}

WEFT_TEST(New, WorksInAWorldStop) {
  Ptr<Block> list;
  ASSERT_TRUE(StopTheWorld([&] { list = AllocateList(kMiB); }).ok());
  CollectAndOverwrite();
  EXPECT_EQ(CountListBytes(list), kMiB);
}

TEST(Cycles, RunInASimulation) {
  const ScopedSettings settings({.growth_percent = 5, .verify = true});
  const absl::Status status = sim::Explore(5, [] {
    WaitGroup group;
    for (const Mode mode : kModes) {
      group.Go([mode] {
        const Ptr<Block> live = AllocateList(kMiB);
        Collect(mode);
        EXPECT_EQ(CountListBytes(live), kMiB);
      });
    }
  });
  EXPECT_TRUE(status.ok()) << status;
}

WEFT_TEST(Cycles, AppearInTracesAndMetrics) {
  const std::string path = testing::TempDir() + "/gc_trace.json";
  for (const Mode mode : kModes) {
    ASSERT_TRUE(StartTrace(path).ok());
    Collect(mode);
    ASSERT_TRUE(StopTrace().ok());
    std::ifstream file(path);
    const std::string trace(std::istreambuf_iterator<char>(file), {});
    EXPECT_THAT(trace, HasSubstr("gc mark"));
    EXPECT_THAT(trace, HasSubstr("gc live bytes"));
  }
  EXPECT_THAT(ToPrometheus(weft::ReadStats()),
              HasSubstr("\nweft_gc_cycles_total " + std::to_string(ReadStats().cycles) + "\n"));
}

TEST(InvalidArgumentDeathTest, ErrorNamesTheArgument) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Configure({.growth_percent = -2}), "growth_percent is -2");
  EXPECT_DEATH(Configure({.memory_limit = 100}), "memory_limit is 100 bytes");
  EXPECT_DEATH(Configure({.force_period = 0s}), "force_period is 0 ns");
  EXPECT_DEATH(Collect(static_cast<Mode>(7)), "7 is not a gc::Mode");
  EXPECT_DEATH(weft::Run([] { StopTheWorld([] { Collect(); }).IgnoreError(); }),
               "gc::Collect was called in a StopTheWorld callback");
}

TEST(Collect, SkipsGoroutinesAbandonedBySimulation) {
  EXPECT_FALSE(sim::Simulate(1, [] { Async([] { Chan<int>().Recv(); }).Get(); }).ok());
  weft::Run([] {
    const Ptr<int> live = New<int>(7);
    Collect(Mode::kForce);
    EXPECT_EQ(*live, 7);
  });
}

TEST(New, KeepsSimulatedScheduleDeterministic) {
  const ScopedSettings settings({.growth_percent = Settings::kOff});
  const auto record_schedule = [](std::uint64_t seed) {
    std::string order;
    const auto body = [&] {
      Mutex mutex;
      WaitGroup group;
      for (const char name : {'a', 'b', 'c'}) {
        group.Go([&, name] {
          for (int i = 0; i < 7; ++i) {
            New<std::array<char, 1000>>();
            const std::lock_guard lock(mutex);
            order += name;
          }
        });
      }
    };
    EXPECT_EQ(sim::Simulate(seed, body), absl::OkStatus());
    return order;
  };
  record_schedule(0);  // Creates the heap.
  for (int seed = 1; seed <= 30; ++seed) EXPECT_EQ(record_schedule(seed), record_schedule(seed));
}

TEST(Cycles, BackOffWhileAGoroutineCannotBeStopped) {
  const ScopedSettings settings({.growth_percent = 10});
  weft::Run({.procs = 2}, [] {
    CollectAndDestroy();
    std::atomic<bool> spinning = false;
    WaitGroup group;
    group.Go([&] {
      const NoPreempt no_preempt;
      for (spinning = true; spinning;) {
      }
    });
    SleepUntil([&] { return spinning.load(); });
    const Time start = Now();
    const std::uint64_t initial_pause_count = ReadStats().pauses;
    for (int mebibytes = 0; mebibytes < 64 && !testing::Test::HasFailure(); ++mebibytes) {
      EXPECT_EQ(AllocateGarbage(kMiB), 0U);
      // After the first two failed pauses, each attempt is at least 900 ms after the previous one.
      const auto pause_count = static_cast<std::int64_t>(ReadStats().pauses - initial_pause_count);
      EXPECT_LE(pause_count, 2 + ((Now() - start) / 900ms));
    }
    EXPECT_GT(ReadStats().pauses, initial_pause_count);
    spinning = false;
  });
}

}  // namespace
}  // namespace weft::gc
