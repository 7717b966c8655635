#include "weft/scheduler/preemption.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "gtest/gtest.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/syscall/probe.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

// Abseil creates its record of a thread on first use. ThreadSanitizer sees the goroutines that
// later run on that thread as other threads, with no edge from the creation.
extern "C" const char* __tsan_default_suppressions() { return "race:CreateThreadIdentity\n"; }

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Options kShortSlices = {.time_slice = 200us};

constexpr Duration kLongSlice = 250ms;

// Expects most sleeps of 1 ms to end before a busy goroutine's time slice does. Some take longer,
// because a timer preempts only if sysmon fires it, and not if it expires during a context switch.
void ExpectMedianSleepShorterThanSlice() {
  std::array<Duration, 21> sleep_times{};
  for (Duration& sleep_time : sleep_times) {
    const Time start_time = Now();
    Sleep(1ms);
    sleep_time = Now() - start_time;
  }
  std::ranges::sort(sleep_times);
  EXPECT_LT(sleep_times[sleep_times.size() / 2].count(), kLongSlice.count() / 2) << "nanoseconds";
}

TEST(Preemption, ExpiredTimerPreemptsBusyLoopBeforeItsSliceEnds) {
  RunAtEachProcs({.time_slice = kLongSlice}, [] {
    const ScopedBusyGoroutines busy_goroutines(2 * Procs());
    ExpectMedianSleepShorterThanSlice();
  });
}

// Each goroutine loops until its predecessor in a cycle has run.
TEST(Preemption, BusyLoopsAlternate) {
  RunAtEachProcs(kShortSlices, [] {
    std::atomic<int> step = 0;
    const int goroutine_count = Procs() + 2;
    RunInParallel(goroutine_count, [&](int index) {
      for (int round = 0; round < 2; ++round) {
        BusyWaitUntil([&] { return step % goroutine_count == index; });
        ++step;
      }
    });
    EXPECT_EQ(step, 2 * goroutine_count);
  });
}

TEST(Preemption, NonWaitingRuntimeCallKeepsThread) {
  RunAtEachProcs(kShortSlices, [] {
    RunInParallel(Procs() + 3, [](int /*i*/) {
      const pid_t thread_id = gettid();
      for (const Time end_time = Now() + 10ms; Now() < end_time;) {
        PreemptPoint();
        Go([] {});
        ASSERT_EQ(gettid(), thread_id);
      }
    });
  });
}

TEST(Preemption, NoPreemptDisablesIt) {
  weft::Run({.procs = 1, .time_slice = 200us}, [] {
    std::atomic<bool> other_ran = false;
    {
      const std::int64_t handoff_count = internal::metrics.handoffs;
      const NoPreempt no_preempt;
      Go([&] { other_ran = true; });
      SpinFor(20ms);
      PreemptPoint();
      // A handoff is allowed, because the thread appears blocked during a slow page fault.
      EXPECT_TRUE(!other_ran || internal::metrics.handoffs != handoff_count);
    }
    BusyWaitUntil([&] { return other_ran.load(); });
  });
}

TEST(Preemption, StopsAtMaxThreads) {
  weft::Run({.procs = 1, .max_threads = 4, .time_slice = 200us}, [] {
    const int initial_thread_count = CountThreads();
    RunInParallel(20, [&](int /*i*/) {
      SpinFor(3ms);
      EXPECT_LE(CountThreads(), initial_thread_count + 3);
    });
  });
}

TEST(Preemption, PreemptedGoroutinesStillRunAtMaxThreads) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan delays the preemption signal";
  weft::Run({.procs = 1, .max_threads = 3, .time_slice = 200us}, [] {
    std::atomic_flag spin_lock;
    int entry_count = 0;
    RunInParallel(10, [&](int /*i*/) {
      BusyWaitUntil([&] { return !spin_lock.test_and_set(); });
      SpinFor(10ms);
      ++entry_count;
      spin_lock.clear();
    });
    EXPECT_EQ(entry_count, 10);
  });
}

WEFT_TEST(Preemption, TimerFiresWhenItsProcessorIsBusyBlockedOrRemoved) {
  for (void (*occupy_processor)() :
       {+[] { SpinFor(1ms); }, +[] { usleep(1000); }, +[] { SetProcs(1); }}) {
    std::atomic<int> woken_count = 0;
    for (int i = 0; i < 16; ++i) {
      Go([&] {
        const Time start_time = Now();
        Sleep(5ms);
        EXPECT_GE(Now() - start_time, 5ms);
        ++woken_count;
      });
    }
    Yield();
    RepeatUntil([&] { return woken_count == 16; }, occupy_processor);
  }
}

thread_local std::vector<std::uint64_t> free_list;

TEST(ThreadLocals, StayConsistentUnderPreemptionAndPinning) {
  RunAtEachProcs(kShortSlices, [] {
    RunInParallel(12, [](int i) {
      const ThreadPin pin;
      std::vector<std::uint64_t>& own_list = free_list;
      const pid_t thread_id = gettid();
      for (int round = 0; round < 5; ++round) {
        own_list.push_back(GoroutineId());
        SpinFor(1ms);
        if (i % 2 == 0) SleepOrYield(round);
        ASSERT_EQ(gettid(), thread_id);
        ASSERT_EQ(own_list, std::vector{GoroutineId()});
        own_list.pop_back();
      }
    });
  });
}

WEFT_TEST(ThreadPin, NestsAndKeepsOthersOffTheThread) {
  const ThreadPin outer;
  const pid_t thread_id = gettid();
  {
    const ThreadPin inner;
  }
  RunInParallel(200, [&](int i) {
    SleepOrYield(i);
    EXPECT_NE(gettid(), thread_id);
  });
  EXPECT_EQ(gettid(), thread_id);
}

WEFT_TEST(ThreadPin, CanBeSetInGoOptions) {
  std::atomic<int> finished_count = 0;
  for (int i = 0; i < 10; ++i) {
    Go({.pin_thread = true}, [&] {
      const pid_t thread_id = gettid();
      for (int round = 0; round < 100; ++round) {
        SleepOrYield(round);
        EXPECT_EQ(gettid(), thread_id);
      }
      ++finished_count;
    });
  }
  SleepUntil([&] { return finished_count == 10; });
}

// Runs `critical_section` under a `Lock` on many goroutines, and checks for mutual exclusion.
template <class Lock, class Mutex>
void ExpectExclusion(int goroutine_count, absl::FunctionRef<void(Mutex&)> critical_section) {
  Mutex mutex;
  int count = 0;
  RunInParallel(goroutine_count, [&](int /*i*/) {
    const Lock lock(mutex);
    const int previous_count = count;
    critical_section(mutex);
    count = previous_count + 1;
  });
  EXPECT_EQ(count, goroutine_count);
}

TEST(StandardLocks, MayBeHeldAcrossAWaitOrPreemption) {
  using std::mutex;
  RunAtEachProcs(kShortSlices, [] {
    ExpectExclusion<std::lock_guard<mutex>, mutex>(100, [](mutex&) { Sleep(100us); });
    ExpectExclusion<std::lock_guard<mutex>, mutex>(100, [](mutex&) { SpinFor(500us); });
  });
}

WEFT_TEST(StandardLocks, ThreadAffineLocksKeepExclusion) {
  using Recursive = std::recursive_mutex;
  ExpectExclusion<std::lock_guard<Recursive>, Recursive>(30, [](Recursive& mutex) {
    Sleep(100us);
    const std::lock_guard again(mutex);
    Yield();
  });
  using Shared = std::shared_mutex;
  ExpectExclusion<std::lock_guard<Shared>, Shared>(30, [](Shared&) { Sleep(100us); });
  struct AbslLock : absl::MutexLock {
    explicit AbslLock(absl::Mutex& mutex) : MutexLock(mutex) {}
  };
  ExpectExclusion<AbslLock, absl::Mutex>(30, [](absl::Mutex&) { Sleep(100us); });
}

template <int kProcs>
void ExpectSingleInitialization() {
  static std::atomic<int> initialization_count = 0;
  const auto initialize = [] {
    Sleep(5ms);
    return ++initialization_count;
  };
  std::once_flag once;
  weft::Run({.procs = kProcs}, [&] {
    RunInParallel(100, [&](int /*i*/) {
      static const int value = initialize();
      std::call_once(once, initialize);
      EXPECT_EQ(value, 1);
    });
  });
  EXPECT_EQ(initialization_count, 2);
}

TEST(StandardLocks, InitializerMayWait) {
  ExpectSingleInitialization<1>();
  ExpectSingleInitialization<2>();
  ExpectSingleInitialization<8>();
}

// The lock's holder is queued behind goroutines that occupy every thread while they wait for it.
TEST(StandardLocks, HolderRunsOutOfOrderAtThreadLimit) {
  RunAtEachProcs({.max_threads = 6}, [] {
    using std::mutex;
    ExpectExclusion<std::lock_guard<mutex>, mutex>(30, [](mutex&) { Sleep(200us); });
  });
}

std::atomic<int> received_signal_count;

TEST(Signals, ProgramReceivesOnlyItsOwnSignals) {
  const auto count_signal = [](int /*signal*/) { ++received_signal_count; };
  for (const int signal : {SIGURG, SIGPROF, SIGSEGV}) {
    const auto previous_handler = std::signal(signal, count_signal);
    RunAtEachProcs(kShortSlices, [&] {
      received_signal_count = 0;
      const ScopedBusyGoroutines busy_goroutines(Procs() + 1);
      for (int sent_count = 1; sent_count <= 3; ++sent_count) {
        EXPECT_TRUE(StopTheWorld([] {}).ok());
        raise(signal);
        Sleep(2ms);  // Meanwhile the runtime sends its own signals, which must not be counted.
        ASSERT_EQ(received_signal_count, sent_count);
      }
    });
    std::signal(signal, previous_handler);
  }
}

TEST(Preemption, ExpiredTimerPreemptsLoopThatCallsRuntime) {
  for (void (*call)() : {+[] { PreemptPoint(); }, +[] { Sleep(0s); }}) {
    weft::Run({.procs = 1, .time_slice = kLongSlice}, [call] {
      std::atomic<bool> stop = false;
      std::atomic<bool> has_stopped = false;
      Go([&] {
        while (!stop) call();
        has_stopped = true;
      });
      ExpectMedianSleepShorterThanSlice();
      stop = true;
      SleepUntil([&] { return has_stopped.load(); });
    });
  }
}

TEST(Preemption, InfiniteSliceDisablesTimerPreemption) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    const std::int64_t previous_count = internal::metrics.preemptions;
    std::atomic<bool> woke = false;
    Go([&] {
      Sleep(2ms);
      woke = true;
    });
    Yield();
    for (const Time end_time = Now() + 20ms; Now() < end_time;) SpinFor(1ms), PreemptPoint();
    EXPECT_EQ(internal::metrics.preemptions, previous_count);
    SleepUntil([&] { return woke.load(); });
  });
}

}  // namespace
}  // namespace weft
