#include "weft/sync/timer.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/after_func.h"
#include "weft/sync/chan_test_util.h"
#include "weft/sync/wait_group.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

void WaitForTick(const Chan<Time>& chan,
                 std::source_location location = std::source_location::current()) {
  SleepUntil([&] { return chan.size() != 0; }, location);
}

WEFT_TEST(Timer, FiresOnceAndNeverEarly) {
  const Time start_time = Now();
  Timer timer(2ms);
  const Time tick = *timer.chan().Recv();
  EXPECT_GE(tick - start_time, 2ms);
  EXPECT_GE(Now(), tick);
  EXPECT_FALSE(timer.Stop());
  EXPECT_FALSE(timer.Reset(1us));
  EXPECT_GT(*timer.chan().Recv(), tick);
  Sleep(1ms);
  EXPECT_FALSE(timer.chan().TryRecv());
}

WEFT_TEST(Timer, DurationsSaturate) {
  for (const AnyDuration nonpositive_delay :
       std::initializer_list<AnyDuration>{0s, -1s, std::chrono::hours::min()}) {
    EXPECT_TRUE(Timer(nonpositive_delay).chan().TryRecv());
  }
  for (const AnyDuration huge_delay : std::initializer_list<AnyDuration>{
           Duration::max(), std::chrono::hours::max(), absl::InfiniteDuration()}) {
    Timer timer(huge_delay);
    Ticker ticker(huge_delay);
    const FuncTimer call = AfterFunc(huge_delay, [] { ADD_FAILURE(); });
    Sleep(1ms);
    EXPECT_EQ(timer.chan().size() + ticker.chan().size(), 0U);
    EXPECT_TRUE(timer.Stop() && ticker.Stop() && call.Stop());
  }
}

WEFT_TEST(Timer, IsRunningUntilItsValueIsReceived) {
  Timer timer(1us);
  WaitForTick(timer.chan());
  EXPECT_TRUE(timer.Stop());
  EXPECT_FALSE(timer.Stop());
  EXPECT_FALSE(timer.chan().TryRecv());
  EXPECT_FALSE(timer.Reset(1us));
  WaitForTick(timer.chan());
  EXPECT_TRUE(timer.Reset(1h));
  EXPECT_FALSE(timer.chan().TryRecv());
}

WEFT_TEST(Timer, NoStaleTickFollowsResetThatRacesWithExpiry) {
  std::atomic<bool> done = false;
  WaitGroup group;
  group.Go([&] {  // This goroutine keeps a processor firing timers.
    while (!done) Sleep(1us);
  });
  Timer timer(1h);
  for (int round = 0; round < 2000; ++round) {
    const Duration delay = 1us + (round % 20 * 1us);
    const Time expiry_time = Now() + delay;
    timer.Reset(delay);
    YieldUntil([&] { return Now() >= expiry_time; });
    EXPECT_TRUE(round % 2 == 0 ? timer.Reset(1h) : timer.Stop());
    Yield();
    EXPECT_FALSE(timer.chan().TryRecv());
  }
  done = true;
}

WEFT_TEST(Timer, ResetWakesParkedReceiver) {
  Timer timer(1h);
  for (const Duration delay : {0us, 100us}) {
    WaitGroup group;
    group.Go([&] { EXPECT_TRUE(timer.chan().Recv()); });
    WaitForReceiver(timer.chan());
    timer.Reset(delay);
  }
}

WEFT_TEST(Timer, StopAndResetAreThreadSafe) {
  Timer timer(1us);
  const FuncTimer call = AfterFunc(1us, [] {});
  WaitGroup group;
  for (int worker = 0; worker < 4; ++worker) {
    group.Go([&] {
      for (int i = 0; i < 500; ++i) {
        timer.Reset(1us), call.Reset(1us), timer.Stop(), call.Stop();
      }
    });
  }
  group.Wait();
  EXPECT_FALSE(timer.Stop() || call.Stop());
}

WEFT_TEST(Timer, DestructorStopsPendingTimers) {
  std::vector<Timer> timers;
  timers.reserve(5000);
  for (int i = 0; i < 5000; ++i) timers.emplace_back(i % 100 == 0 ? 1ms : 1h);
  for (int i = 0; i < 5000; i += 100) EXPECT_TRUE(timers[i].chan().Recv());
  const Chan<Time> orphaned_chan = timers[0].chan();
  timers[0].Reset(100us);
  timers.clear();
  Sleep(1ms);
  EXPECT_FALSE(orphaned_chan.TryRecv());
}

WEFT_TEST(Ticker, KeepsToItsScheduleAndDropsMissedTicks) {
  const Time start_time = Now();
  Ticker ticker(500us);
  const Time first = *ticker.chan().Recv();
  EXPECT_GE(first - start_time, 500us);
  Time last = first;
  for (int i = 0; i < 6; ++i) {
    if (i == 3) Sleep(3ms);
    EXPECT_LE(ticker.chan().size(), 1U);
    const Time tick = *ticker.chan().Recv();
    EXPECT_GT(tick, last);
    EXPECT_GE(Now(), tick);
    EXPECT_EQ((tick - first) % 500us, 0ns);
    last = tick;
  }
  WaitForTick(ticker.chan());
  EXPECT_TRUE(ticker.Reset(1h));
  Sleep(1ms);
  EXPECT_FALSE(ticker.chan().TryRecv());
  EXPECT_TRUE(ticker.Stop());
  EXPECT_FALSE(ticker.Reset(1ns));
  last = *ticker.chan().Recv();
  EXPECT_GT(*ticker.chan().Recv(), last);
}

WEFT_TEST(AfterFunc, RunsInNewGoroutineAfterHandleIsDestroyed) {
  const Chan<std::uint64_t> calls;
  const Time start_time = Now();
  AfterFunc(1ms, [calls, move_only = std::make_unique<int>()] { calls.Send(GoroutineId()); });
  const std::uint64_t id = *calls.Recv();
  EXPECT_GE(Now() - start_time, 1ms);
  EXPECT_NE(id, 0U);
  EXPECT_NE(id, GoroutineId());
  AfterFunc({.name = std::string(40, 'n'), .private_stack = true}, -1s,
            [calls] { calls.Send(internal::CurrentGoroutine()->private_stack); });
  EXPECT_EQ(calls.Recv(), 1U);
}

WEFT_TEST(AfterFunc, StopPreventsTheCallAndFreesTheFunction) {
  {
    const FuncTimer call = AfterFunc(1h, [tracked = TrackedInt(1)] { ADD_FAILURE(); });
    EXPECT_EQ(NumGoroutines(), 1);
    EXPECT_TRUE(call.Reset(2h));
    EXPECT_TRUE(call.Stop());
    EXPECT_FALSE(call.Stop());
  }
  EXPECT_EQ(TrackedInt::instance_count, 0);
  EXPECT_FALSE(FuncTimer().Stop());
}

WEFT_TEST(AfterFunc, RunsExactlyWhenStopFails) {
  const Chan<int> calls(1);
  const FuncTimer call = AfterFunc(1h, [calls] { calls.Send(1); });
  EXPECT_TRUE(call.Stop());
  for (int round = 0; round < 300; ++round) {
    EXPECT_FALSE(call.Reset(round % 4 * 20us));
    Sleep(30us);
    if (!call.Stop()) calls.Recv();
  }
  Sleep(1ms);
  EXPECT_FALSE(calls.TryRecv());
}

TEST(Timer, WorksFromAPlainThreadAndStopsWithItsRuntime) {
  auto runtime = std::make_unique<Runtime>(Options{.procs = 2});
  Timer timer(1ms);
  EXPECT_TRUE(timer.chan().Recv());
  const Chan<int> calls;
  const FuncTimer call = AfterFunc(1ms, [calls] { calls.Send(1); });
  EXPECT_EQ(calls.Recv(), 1);
  timer.Reset(1h);
  call.Reset(1h);
  runtime.reset();
  EXPECT_FALSE(timer.Stop());
  EXPECT_FALSE(call.Stop());
}

TEST(TimerDeathTest, ReportsMisuse) {
  EXPECT_FATAL(Timer(1s), "a Timer or Ticker needs a runtime");
  EXPECT_FATAL(AfterFunc(1s, [] {}), "no runtime alive");
  EXPECT_FATAL(FuncTimer().Reset(1s), "a FuncTimer that AfterFunc did not create");
  const auto reset_moved = [] {
    Timer first(1h);
    const Timer second = std::move(first);
    first.Reset(1s);  // NOLINT(bugprone-use-after-move)
  };
  EXPECT_FATAL(weft::Run(reset_moved), "a Timer or Ticker that has been moved from");
  EXPECT_FATAL(Ticker(0s), "period must be positive, not 0 ns");
  EXPECT_FATAL(weft::Run([] { Ticker(1s).Reset(-1us); }), "period must be positive, not -1000 ns");
}

}  // namespace
}  // namespace weft
