// Tests of the order in which goroutines run when there is more work than CPU time or threads.

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/base/time.h"
#include "weft/debug/stats.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/lifecycle/startup.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/parker.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

class OverloadTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!internal::Policy::kUsesLevels) GTEST_SKIP() << "the queue policy has no levels";
    if (internal::kThreadSanitizer || !internal::GetOrCreateScheduler().preempter->interrupts()) {
      GTEST_SKIP() << "loops are not preempted";
    }
  }
};

// Checks that `round` completes many times while most of a long queue of CPU-bound jobs waits.
void ExpectToOvertakeJobs(absl::FunctionRef<void()> round) {
  constexpr int kJobCount = 5'000;
  std::atomic<bool> stop = false;
  std::atomic<int> started_count = 0;
  std::atomic<int> ended_count = 0;
  for (int i = 0; i < kJobCount; ++i) {
    Go([&] {
      ++started_count;
      for (const Time end = Now() + 50ms; !stop && Now() < end;) SpinFor(100us);
      ++ended_count;
    });
  }
  for (int i = 0; i < 10; ++i) round();
  EXPECT_LT(started_count, kJobCount / 2);
  stop = true;
  SleepUntil([&] { return ended_count == kJobCount; });
}

TEST_F(OverloadTest, TimerOvertakesJobs) {
  RunAtEachProcs({}, [] { ExpectToOvertakeJobs([] { Sleep(1ms); }); });
  EXPECT_GT(ReadStats().heuristics.at("wakeup_preemption"), 0);
}

TEST_F(OverloadTest, ReturnedCallOvertakesJobs) {
  RunAtEachProcs({}, [] { ExpectToOvertakeJobs([] { poll(nullptr, 0, 5); }); });
}

TEST_F(OverloadTest, WakeUpFromPlainThreadOvertakesJobs) {
  RunAtEachProcs({}, [] {
    ExpectToOvertakeJobs([] {
      Parker parker;
      const std::jthread thread([&] {
        std::this_thread::sleep_for(1ms);
        parker.Unpark();
      });
      parker.Park();
    });
  });
}

TEST_F(OverloadTest, HandoffsAfterTimerOvertakeJobs) {
  RunAtEachProcs({}, [] {
    // Each of the relays wakes the next, and the last wakes this goroutine.
    constexpr int kRelayCount = 5;
    std::array<Parker, kRelayCount + 1> parkers;
    std::atomic<int> started_count = 0;
    for (int i = 0; i < kRelayCount; ++i) {
      Go([&, i] {
        ++started_count;
        for (int round = 0; round < 10; ++round) {
          parkers[i].Park();
          parkers[i + 1].Unpark();
        }
      });
    }
    SleepUntil([&] { return started_count == kRelayCount; });
    ExpectToOvertakeJobs([&] {
      Sleep(1ms);
      parkers.front().Unpark();
      parkers.back().Park();
    });
    SleepUntil([] { return NumGoroutines() == 1; });
  });
}

TEST_F(OverloadTest, WokenGoroutinesRunInOrderOfArrival) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    constexpr int kCount = 1'000;
    std::vector<Parker> parkers(kCount);
    std::vector<int> order;
    int parked_count = 0;
    for (int i = 0; i < kCount; ++i) {
      Go([&, i] {
        ++parked_count;
        parkers[i].Park();
        order.push_back(i);
      });
    }
    SleepUntil([&] { return parked_count == kCount; });
    std::atomic<bool> all_woken = false;
    const std::jthread thread([&] {
      for (Parker& parker : parkers) parker.Unpark();
      all_woken = true;
    });
    SleepUntil([&] { return all_woken && order.size() == kCount; });
    EXPECT_TRUE(std::ranges::is_sorted(order));
  });
}

TEST_F(OverloadTest, BatchWorkProgressesBesideWokenGoroutines) {
  RunAtEachProcs({}, [] {
    std::atomic<bool> stop = false;
    RunInParallel((20 * Procs()) + 1, [&](int index) {
      if (index == 0) {
        for (int i = 0; i < 100; ++i) SpinFor(300us);
        stop = true;
      }
      while (!stop) {
        Sleep(1us);
        SpinFor(100us);
      }
    });
    EXPECT_TRUE(stop);
  });
}

TEST_F(OverloadTest, YieldingGoroutinesRunEquallyOften) {
  for (const int count : {10, 300, 3'000}) {
    weft::Run(MakeNonPreemptiveOptions(1), [count] {
      std::vector<int> run_counts(count);
      int total = 0;
      int started_count = 0;
      RunInParallel(count, [&](int index) {
        ++started_count;
        YieldUntil([&] { return started_count == count; });
        for (; total < 50 * count; Yield()) {
          ++run_counts[index];
          ++total;
        }
      });
      const auto [min_count, max_count] = std::ranges::minmax(run_counts);
      EXPECT_GE(min_count, 45) << count << " goroutines";
      EXPECT_LE(max_count, 55) << count << " goroutines";
    });
  }
}

TEST_F(OverloadTest, HigherPriorityRunsFirstAndIsInherited) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    std::vector<Priority> order;
    for (const Priority priority : {Priority::kBackground, Priority::kInherit, Priority::kHigh}) {
      Go({.priority = priority}, [&] {
        order.push_back(GetPriority());
        Go([&] { order.push_back(GetPriority()); });
      });
    }
    SleepUntil([&] { return order.size() == 6; });
    using enum Priority;
    EXPECT_EQ(order, std::vector({kHigh, kHigh, kNormal, kNormal, kBackground, kBackground}));
  });
}

TEST_F(OverloadTest, LowerPriorityGetsSmallShare) {
  using enum Priority;
  for (const auto& [higher, lower] : {std::pair(kHigh, kNormal), std::pair(kNormal, kBackground)}) {
    weft::Run({.procs = 1}, [&] {
      std::atomic<bool> stop = false;
      std::array<std::atomic<int>, 2> step_counts{};
      for (int i = 0; i < 2; ++i) {
        Go({.priority = i == 0 ? higher : lower}, [&, i] {
          for (; !stop; ++step_counts[i]) {
            for (std::atomic<int> iteration = 0; iteration < 1'000;) ++iteration;
            PreemptPoint();
          }
        });
      }
      SleepUntil([&] { return step_counts[1] > 5'000; });
      stop = true;
      EXPECT_GT(step_counts[0], 3 * step_counts[1]);
      SleepUntil([] { return NumGoroutines() == 1; });
    });
  }
}

TEST_F(OverloadTest, TimerFiresWhileLoopsOccupyEveryThread) {
  RunAtEachProcs({.max_threads = 12}, [] {
    const ScopedBusyGoroutines busy_goroutines(16);
    SleepUntil([] {
      return !internal::GetScheduler().idle.has_available_machine() &&
             internal::GetScheduler().idle.machine_count() >= 12;
    });
    const Time start_time = Now();
    Sleep(20ms);
    EXPECT_GE(Now() - start_time, 20ms);
  });
}

TEST_F(OverloadTest, TimerFiresWhileBlockedCallsOccupyEveryThread) {
  RunAtEachProcs({.max_threads = 8}, [] {
    std::array<int, 2> sockets;
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()), 0);
    std::atomic<int> blocked_count = 0;
    for (int i = 0; i < 20; ++i) {
      Go([&] {
        char byte;
        ++blocked_count;
        EXPECT_EQ(recv(sockets[0], &byte, 1, 0), 0);
      });
    }
    SleepUntil([&] { return blocked_count >= 8; });
    EXPECT_EQ(blocked_count, 8);
    close(sockets[1]);
    SleepUntil([] { return NumGoroutines() == 1; });
    close(sockets[0]);
  });
}

TEST_F(OverloadTest, IdleThreadsExitAfterBurst) {
  if (internal::kSanitized) GTEST_SKIP() << "it waits for ten seconds";
  weft::Run({.procs = 2}, [] {
    constexpr int kBurstSize = 50;
    std::barrier barrier(kBurstSize);
    RunInParallel(kBurstSize, [&](int /*index*/) { barrier.arrive_and_wait(); });
    EXPECT_GE(ReadStats().threads, kBurstSize);
    RepeatUntil([] { return ReadStats().threads <= 8; }, [] { Sleep(100ms); });
    RunInParallel(kBurstSize, [&](int /*index*/) { barrier.arrive_and_wait(); });
  });
}

}  // namespace
}  // namespace weft
