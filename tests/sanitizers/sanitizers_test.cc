// Correct programs are clean under the sanitizers, and injected faults are still reported.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/net/net.h"
#include "weft/testing/fixture.h"
#include "weft/testing/simulate.h"
#include "weft/testing/test_util.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using internal::kAddressSanitizer;
using internal::kThreadSanitizer;

[[gnu::noinline]] void Increment(int* value) { *static_cast<volatile int*>(value) = *value + 1; }

// Only `signal` and `wait` order the two accesses. `signal_delay` selects the side that usually
// arrives first. It must be a sleep, because any other way to order the sides would also order the
// accesses.
template <class Signal, class Wait>
void ExpectOrdered(Duration signal_delay, Signal signal, Wait wait) {
  const auto shared = std::make_unique<int>(0);
  WaitGroup group;
  group.Go([&] {
    Sleep(signal_delay);
    Increment(shared.get());
    signal();
  });
  Sleep(2ms - signal_delay);
  wait();
  Increment(shared.get());
  EXPECT_EQ(*shared, 2);
}

WEFT_TEST(Ordering, EveryPrimitiveOrdersItsCallers) {
  for (const Duration delay : {0ms, 2ms}) {
    const Chan<int> words(1);
    ExpectOrdered(delay, [&] { words.Send(1); }, [&] { words.Recv(); });
    ExpectOrdered(delay, [&] { words.Close(); }, [&] { Select(OnRecv(words, [] {})); });
    const Chan<std::string> objects;
    ExpectOrdered(delay, [&] { objects.Recv(); }, [&] { objects.Send("back"); });

    WaitGroup group;
    group.Add();
    ExpectOrdered(delay, [&] { group.Done(); }, [&] { group.Wait(); });
    Semaphore semaphore(1);
    semaphore.Acquire();
    ExpectOrdered(delay, [&] { semaphore.Release(); }, [&] { semaphore.Acquire(); });
    const CancelScope scope(Context::Background());
    ExpectOrdered(delay, [&] { scope.Cancel(); }, [&] { scope.context().Wait(); });
    Timer timer(1h);
    ExpectOrdered(delay, [&] { timer.Reset(1ms); }, [&] { timer.chan().Recv(); });
    const Chan<int> fired;
    ExpectOrdered(delay, [&] { AfterFunc(1ms, [=] { fired.Send(1); }); }, [&] { fired.Recv(); });

    auto pipe = net::Pipe();
    std::string byte(1, 'x');
    ExpectOrdered(
        delay, [&] { EXPECT_TRUE(pipe.first.Write("x").ok()); },
        [&] { EXPECT_TRUE(pipe.second.ReadFull(byte).ok()); });
  }
}

template <class Lock>
void IncrementUnder(Lock& lock, int* value) {
  const std::lock_guard guard(lock);
  Increment(value);
}

WEFT_TEST(Ordering, LocksAndOnceProtectTheirData) {
  Mutex mutex;
  RWMutex rw_mutex;
  Once once;
  int exclusive = 0;
  int shared = 0;
  int initialized = 0;
  WaitGroup group;
  for (int i = 0; i < 8; ++i) {
    group.Go([&] {
      once.Do([&] { Increment(&initialized); });
      for (int round = 0; round < 1000; ++round) {
        IncrementUnder(mutex, &exclusive);
        IncrementUnder(rw_mutex, &shared);
        const ReaderLock read_lock(rw_mutex);
        EXPECT_GE(shared, initialized);
        Yield();
      }
    });
  }
  group.Wait();
  EXPECT_EQ(exclusive + shared + initialized, 16'001);
}

WEFT_TEST(Ordering, WorldStopSeesWritesOfOtherGoroutines) {
  int value = 0;
  std::atomic<bool> written = false;
  WaitGroup group;
  group.Go([&] {
    Increment(&value);
    written.store(true, std::memory_order_relaxed);
  });
  SleepUntil([&] { return written.load(std::memory_order_relaxed) && NumGoroutines() == 1; });
  EXPECT_TRUE(StopTheWorld([&] { EXPECT_EQ(value, 1); }).ok());
}

WEFT_TEST(Clean, GoroutinesShareThreadLocalsAndReuseStacks) {
  std::atomic<int> catch_count = 0;
  WaitGroup group;
  for (int i = 0; i < 300; ++i) {
    group.Go([&, text = std::string(100, 'x')] {
      thread_local int use_count = 0;
      Increment(&use_count);
      errno = 0;
      try {
        Yield();
        throw std::runtime_error(text);
      } catch (const std::runtime_error&) {
        catch_count.fetch_add(1, std::memory_order_relaxed);
      }
    });
  }
  group.Wait();
  EXPECT_EQ(catch_count, 300);
}

// Leaves goroutines, parked and runnable, that are the only owners of some memory.
void StartOwnersOfMemory() {
  const auto make_owner = [] {
    return [captured = std::make_unique<int>()] {
      const std::vector<int> local(100);
      Sleep(1h);
    };
  };
  for (int i = 0; i < 5; ++i) GoUntilParked(make_owner());
  for (int i = 0; i < 5; ++i) Go(make_owner());
}

class Sanitizer : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

// NOLINTBEGIN(concurrency-mt-unsafe): the programs under test call exit
TEST_F(Sanitizer, EndingWithParkedGoroutinesIsNoLeak) {
  EXPECT_EXIT(Main(StartOwnersOfMemory), testing::ExitedWithCode(0), "^$");
  EXPECT_EXIT((weft::Run(StartOwnersOfMemory), std::exit(0)), testing::ExitedWithCode(0), "^$");
  EXPECT_EXIT(weft::Run([] { StartOwnersOfMemory(), std::exit(0); }), testing::ExitedWithCode(0),
              "^$");
}
// NOLINTEND(concurrency-mt-unsafe)

void RaceOnCounter() {
  int counter = 0;
  WaitGroup group;
  for (int i = 0; i < 2; ++i) group.Go([&] { Increment(&counter); });
}

TEST_F(Sanitizer, ReportsARaceEvenOnOneThread) {
  if (!kThreadSanitizer) GTEST_SKIP() << "needs --config=tsan";
  for (const int procs : {1, 2, 8}) {
    EXPECT_DEATH(Main({.procs = procs}, RaceOnCounter), "data race.*Increment");
  }
  EXPECT_DEATH(sim::Simulate(1, RaceOnCounter).IgnoreError(), "data race.*Increment");
}

TEST_F(Sanitizer, SleepingOrdersNothing) {
  if (!kThreadSanitizer) GTEST_SKIP() << "needs --config=tsan";
  const auto race = [] {
    int value = 0;
    Go([&] { Increment(&value), Sleep(1ms); });
    Sleep(20ms);
    Increment(&value);
  };
  EXPECT_DEATH(Main({.procs = 1}, race), "data race.*Increment");
}

TEST_F(Sanitizer, ReportsMemoryErrorsInGoroutines) {
  if (!kAddressSanitizer) GTEST_SKIP() << "needs --config=asan";
  const auto after_free = [] {
    auto owner = std::make_unique<int>();
    const Chan<bool> destroyed;
    WaitGroup group;
    group.Go([destroyed, value = owner.get()] { destroyed.Recv(), Increment(value); });
    owner.reset();
    destroyed.Close();
  };
  EXPECT_DEATH(Main(after_free), "heap-use-after-free.*Increment");

  const auto after_scope = [] {
    const Chan<bool> destroyed;
    WaitGroup group;
    {
      int local = 0;
      group.Go([destroyed, &local] { destroyed.Recv(), Increment(&local); });
    }
    destroyed.Close();
    group.Wait();
  };
  EXPECT_DEATH(Main(after_scope), "stack-use-after-scope.*Increment");

  const auto leak = [] {
    StartOwnersOfMemory();
    for (int i = 0; i < 100; ++i) Increment(std::make_unique<int>().release());
  };
  EXPECT_DEATH(Main(leak), "detected memory leaks");
}

}  // namespace
}  // namespace weft
