#include "weft/scheduler/go.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <memory>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

WEFT_TEST(Go, RunsEachGoroutineOnce) {
  std::vector<int> run_counts(20'000);
  RunInParallel(std::ssize(run_counts), [&](int i) { ++run_counts[i]; });
  EXPECT_EQ(std::ranges::count(run_counts, 1), std::ssize(run_counts));
}

WEFT_TEST(Go, CaptureMayWaitInMoveConstructorAndDestructor) {
  struct WaitingCapture {
    WaitingCapture() = default;
    WaitingCapture(WaitingCapture&& other) noexcept {
      Sleep(std::chrono::microseconds(10));
      numbers = other.numbers;
    }
    ~WaitingCapture() {
      Sleep(std::chrono::microseconds(10));
      EXPECT_EQ(numbers, (std::array{1, 2, 3, 4}));
    }
    std::array<int, 4> numbers = {1, 2, 3, 4};
  };
  std::atomic<int> result = 0;
  Go([capture = WaitingCapture(), five = std::make_unique<int>(5), &result] {
    result = capture.numbers[3] + *five;
  });
  SleepUntil([&] { return result != 0; });
  EXPECT_EQ(result, 9);
}

WEFT_TEST(Go, TakesMoveOnlyLargeAndOverAlignedClosures) {
  struct alignas(128) OverAligned {
    int value = 4;
  };
  std::array<int, 500> large{};
  large.back() = 2;
  std::atomic<int> sum = 0;
  const auto token = std::make_shared<int>();
  Go([&, token, one = std::make_unique<int>(1)] { sum += *one; });
  Go([&, token, large]() mutable { sum += large.back(); });
  Go([&, token, over_aligned = OverAligned()] {
    if (reinterpret_cast<std::uintptr_t>(&over_aligned) % alignof(OverAligned) == 0) {
      sum += over_aligned.value;
    }
  });
  SleepUntil([&] { return token.use_count() == 1; });
  EXPECT_EQ(sum, 7);
}

WEFT_TEST(Go, AssignsUniqueIdsAndCountsGoroutines) {
  EXPECT_EQ(GoroutineId(), 1U);
  EXPECT_EQ(NumGoroutines(), 1);
  std::vector<std::uint64_t> ids(3000);
  std::atomic<int> started_count = 0;
  std::atomic<bool> counted = false;
  RunInParallel(std::ssize(ids), [&](int i) {
    ids[i] = GoroutineId();
    if (++started_count == std::ssize(ids)) {
      EXPECT_EQ(NumGoroutines(), std::ssize(ids) + 1);
      counted = true;
    }
    RepeatUntil([&] { return counted.load(); }, [] { Sleep(10ms); });
  });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), ids.size());
}

TEST(Go, WorksFromPlainThreads) {
  EXPECT_EQ(NumGoroutines(), 0);
  EXPECT_EQ(GoroutineId(), 0U);
  EXPECT_EQ(Procs(), 0);
  std::atomic<int> run_count = 0;
  const Runtime runtime({.procs = 2});
  EXPECT_EQ(Procs(), 2);
  const auto start_many = [&] {
    for (int i = 0; i < 1000; ++i) Go([&] { ++run_count; });
  };
  std::array threads = {std::jthread(start_many), std::jthread(start_many)};
  Yield();
  for (std::jthread& thread : threads) thread.join();
  WaitForOtherGoroutines();
  EXPECT_EQ(run_count, 2000);
}

TEST(Go, RunsNewestFirstAndOthersInFifoOrder) {
  std::vector<int> order(4);
  weft::Run(MakeNonPreemptiveOptions(1), [&] {
    std::atomic<int> next_index = 0;
    for (int i = 0; i < 4; ++i) Go([&, i] { order[next_index++] = i; });
    YieldUntil([&] { return next_index == 4; });
  });
  EXPECT_EQ(order, (std::vector{3, 0, 1, 2}));
}

// No goroutine waits or is preempted, so all can reach the barrier only on different processors.
TEST(Go, UsesEveryProcessor) {
  for (const int procs : {2, 8}) {
    weft::Run(MakeNonPreemptiveOptions(procs), [&] {
      for (int round = 0; round < 5; ++round) {
        std::atomic<int> arrival_count = 0;
        RunInParallel(procs, [&](int /*i*/) {
          ++arrival_count;
          RepeatUntil([&] { return arrival_count == procs; }, std::this_thread::yield);
        });
        EXPECT_EQ(arrival_count, procs);
      }
    });
  }
}

WEFT_TEST(Go, PassesHintToPolicy) {
  std::atomic<int> hint = 0;
  Go({.hint = 7}, [&] { hint = internal::CurrentGoroutine()->hint; });
  WaitForOtherGoroutines();
  EXPECT_EQ(hint, 7);
  Go([&] { hint = internal::CurrentGoroutine()->hint; });
  WaitForOtherGoroutines();
  EXPECT_EQ(hint, 0);
}

// Each goroutine of the chain starts the next, which takes the runnext slot.
TEST(Fairness, SpawnChainDoesNotStarveLocalQueue) {
  static constexpr int kMaxChainLength = 1'000'000;
  static std::atomic<int> chain_length;
  static std::atomic<bool> queued_goroutine_ran;
  struct ChainLink {
    void operator()() const {
      if (!queued_goroutine_ran && ++chain_length < kMaxChainLength) Go(*this);
    }
  };
  chain_length = 0;
  queued_goroutine_ran = false;
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    Go([] { queued_goroutine_ran = true; });
    Go(ChainLink());
    WaitForOtherGoroutines();
  });
  EXPECT_LT(chain_length, kMaxChainLength);
}

// The delays are measured in context switches, so the load on the machine does not affect them.
TEST(Fairness, YieldingGoroutinesDoNotStarveGlobalQueueOrTimers) {
  constexpr int kYielderCount = 10;
  constexpr std::int64_t kMaxDelayInYields = 10'000;
  const Runtime runtime(MakeNonPreemptiveOptions(1));
  std::atomic<int> started_count = 0;
  std::atomic<std::int64_t> yield_count = 0;
  std::atomic<Time> timer_expiry_time = kNoDeadline;
  std::atomic<std::int64_t> yield_count_since_expiry = 0;
  std::atomic<bool> timer_fired = false;
  for (int i = 0; i < kYielderCount; ++i) {
    Go([&] {
      ++started_count;
      YieldUntil([&] {
        ++yield_count;
        if (Now() >= timer_expiry_time.load()) ++yield_count_since_expiry;
        return timer_fired.load();
      });
    });
  }
  SleepUntil([&] { return started_count == kYielderCount; });

  std::atomic<std::int64_t> yield_count_at_start = 0;
  Go([&] {  // A plain thread's goroutine enters the global queue.
    yield_count_at_start = yield_count.load();
    timer_expiry_time = Now() + 100us;
    Sleep(100us);
    timer_fired = true;
  });
  const std::int64_t yield_count_at_enqueue = yield_count;
  WaitForOtherGoroutines();
  EXPECT_LT(yield_count_at_start - yield_count_at_enqueue, kMaxDelayInYields);
  EXPECT_LT(yield_count_since_expiry, kMaxDelayInYields);
}

// Preemption is off, so only an idle processor can end these loops.
TEST(Fairness, IdleProcessorRunsGoroutinesAndTimersOfBusyProcessor) {
  weft::Run(MakeNonPreemptiveOptions(4), [] {
    Go([] { Sleep(1h); });  // This makes an idle machine wait for a distant timer.
    for (int round = 0; round < 40; ++round) {
      std::atomic<int> stage = 0;
      Go([&] {
        SpinFor(std::chrono::milliseconds(1));
        stage = 1;
        Sleep(std::chrono::milliseconds(2));
        stage = 2;
      });
      BusyWaitUntil([&] { return stage != 0; });
      SpinFor(std::chrono::microseconds(round % 10));
      Go([&] {  // The machine that has just started the timer steals this one.
        BusyWaitUntil([&] { return stage == 2; });
        stage = 3;
      });
      BusyWaitUntil([&] { return stage == 3; });
      EXPECT_LE(NumGoroutines(), 6);
    }
  });
}

WEFT_TEST(Sleep, IsNeverEarly) {
  RunInParallel(500, [](int i) {
    const auto duration = i * 20us;
    const Time start_time = Now();
    Sleep(duration);
    EXPECT_GE(Now() - start_time, duration);
  });
}

TEST(Sleep, SaturatesHugeAndNegativeDurations) {
  static std::atomic<int> woken_count = 0;
  const auto main = [] {
    const std::array<AnyDuration, 3> infinite_durations = {
        Duration::max(), std::chrono::hours::max(), absl::InfiniteDuration()};
    for (const AnyDuration duration : infinite_durations) {
      GoUntilParked([duration] {
        Sleep(duration);
        ++woken_count;
      });
    }
    Sleep(0s);
    Sleep(-1h);
    Sleep(std::chrono::hours::min());
    Sleep(1ms);  // A deadline that overflowed would expire before this one.
  };
  for (const int procs : {1, 2, 8}) weft::Run({.procs = procs}, main);
  EXPECT_EQ(woken_count, 0);
}

// This file is compiled with -O2, where a compiler would keep errno's address across the wait.
WEFT_TEST(ThreadState, ErrnoBelongsToTheGoroutine) {
  RunInParallel(50, [](int i) {
    for (int round = 0; round < 40; ++round) {
      EXPECT_EQ(close(-1), -1);
      SleepOrYield(round);
      ASSERT_EQ(errno, EBADF);
      EXPECT_EQ(access("/no/such/file", F_OK), -1);
      ASSERT_EQ(errno, ENOENT);
      errno = 1000 + i;
      SleepOrYield(round + 1);
      ASSERT_EQ(errno, 1000 + i);
    }
  });
}

WEFT_TEST(ThreadState, FollowsTheGoroutineToAnotherThread) {
  RunInParallel(20, [](int /*i*/) {
    const std::uint64_t id = GoroutineId();
    for (int round = 0; round < 100; ++round) {
      SleepOrYield(round);
      ASSERT_EQ(internal::GetMachine(CurrentThread())->probe.id(), gettid());
      ASSERT_EQ(GoroutineId(), id);
    }
  });
}

WEFT_TEST(ThreadState, ExceptionsBelongToTheGoroutine) {
  struct WaitsWhileUnwinding {
    ~WaitsWhileUnwinding() {
      Sleep(10us);
      EXPECT_EQ(std::uncaught_exceptions(), 1);
    }
  };
  RunInParallel(1000, [](int i) {
    try {
      try {
        const WaitsWhileUnwinding guard;
        throw int{i};
      } catch (...) {
        SleepOrYield(i);
        EXPECT_EQ(std::uncaught_exceptions(), 0);
        throw;
      }
    } catch (const int thrown) {
      EXPECT_EQ(thrown, i);
    }
    EXPECT_EQ(std::current_exception(), nullptr);
  });
}

WEFT_TEST(Stack, NeverMoves) {
  std::atomic<int> shared_value = 0;
  Go([&] { shared_value = 42; });
  EXPECT_EQ(CallAtDepth(1000, [&] { SleepUntil([&] { return shared_value == 42; }); }), 1000);
}

WEFT_TEST(Stack, HasRequestedLimit) {
  std::atomic<int> depth = 0;
  Go({.stack_limit = 32 << 20}, [&] { depth = CallAtDepth(10'000, [] {}); });
  SleepUntil([&] { return depth != 0; });
  EXPECT_EQ(depth, 10'000);
}

WEFT_TEST(GoroutineLocal, IsPerGoroutineAndDestroyedAtExit) {
  GoroutineLocal<std::shared_ptr<int>> local;
  GoroutineLocal<int> number;
  const auto token = std::make_shared<int>();
  RunInParallel(100, [&](int i) {
    EXPECT_EQ(*local, nullptr);
    *local = token;
    *number += i;
    SleepOrYield(i);
    EXPECT_EQ(*number, i);
  });
  std::jthread([&] { *local = token; }).join();
  SleepUntil([&] { return token.use_count() == 1; });
}

WEFT_TEST(GoroutineLocal, ValuesOfDestroyedLocalsDoNotAccumulate) {
  GoroutineLocal<int> long_lived;
  *long_lived = 7;
  const auto token = std::make_shared<int>();
  for (int i = 0; i < 1000; ++i) *GoroutineLocal<std::shared_ptr<int>>() = token;
  EXPECT_LT(token.use_count(), 50);
  EXPECT_EQ(*long_lived, 7);
}

}  // namespace
}  // namespace weft
