#include "weft/testing/simulate.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "weft/net/net.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

template <class F>
void ExpectOkForAllSeeds(int run_count, F body) {
  EXPECT_EQ(sim::Explore(run_count, body), absl::OkStatus());
}

// Returns everything that a concurrent program can observe of its schedule.
std::string RecordTranscript(std::uint64_t seed) {
  std::string transcript;
  const absl::Status status = sim::Simulate(seed, [&] {
    const Chan<int> left(1);
    const Chan<std::string> right;
    Mutex mutex;
    const auto record = [&](const auto& event) {
      const Time now = Now();
      const std::lock_guard lock(mutex);
      absl::StrAppend(&transcript, GoroutineId(), ":", event, "@", now.time_since_epoch().count());
    };
    WaitGroup group;
    for (int i = 0; i < 5; ++i) {
      group.Go([&, i] {
        Sleep(sim::BitGen()() % 2 * 1ms);
        Select(OnSend(left, i, [&] { record("left"); }),
               OnSend(right, std::string("text"), [&] { record("right"); }));
      });
    }
    for (int i = 0; i < 5;) {
      Select(OnRecv(left, [&](std::optional<int> value) { record(*value), ++i; }),
             OnRecv(right, [&](std::optional<std::string> value) { record(*value), ++i; }),
             OnTimeout(1ms, [&] { record("timeout"); }));
    }
  });
  EXPECT_EQ(status, absl::OkStatus());
  return transcript;
}

TEST(Simulate, DependsOnTheSeedAlone) {
  std::vector<std::string> first;
  first.reserve(50);
  for (int seed = 0; seed < 50; ++seed) first.push_back(RecordTranscript(seed));
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), first.size());

  weft::Run({.procs = 2}, [] {
    WaitGroup group;
    for (int i = 0; i < 3000; ++i) group.Go([] { Yield(); });
  });
  EXPECT_FALSE(sim::Simulate(1, [] { Chan<int>().Recv(); }).ok());
  std::vector<std::unique_ptr<char[]>> allocations;
  std::thread([&] {
    for (int seed = 49; seed >= 0; --seed) {
      allocations.push_back(std::make_unique<char[]>(16 * seed));
      EXPECT_EQ(RecordTranscript(seed), first[seed]);
    }
  }).join();
}

// Unlike one of weft's locks, this adds no step to the schedule.
void Append(std::string& text, std::string_view more) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  text += more;
}

TEST(Explore, RunsEachSeedAsSimulateDoes) {
  std::vector<std::string> orders;
  const auto body = [&] {
    std::string order = absl::StrCat(sim::Seed(), " ", Procs());
    WaitGroup group;
    for (int i = 0; i < 6; ++i) group.Go([&] { Append(order, absl::StrCat(" ", GoroutineId())); });
    group.Wait();
    SetProcs(7);
    orders.push_back(order);
  };
  ExpectOkForAllSeeds(30, body);
  for (int seed = 1; seed <= 30; ++seed) {
    ASSERT_TRUE(sim::Simulate(seed, body).ok());
    EXPECT_EQ(orders.back(), orders[seed - 1]);
  }
}

TEST(Explore, ReachesEveryOrder) {
  std::set<std::string> start_orders;
  std::set<std::string> wake_orders;
  std::set<int> chosen_timers;
  ExpectOkForAllSeeds(300, [&] {
    std::string started;
    std::string woke;
    WaitGroup group;
    for (const char name : {'a', 'b', 'c'}) {
      group.Go([&, name] {
        Append(started, {&name, 1});
        Sleep(1s);
        Append(woke, {&name, 1});
      });
    }
    group.Wait();
    start_orders.insert(started);
    wake_orders.insert(woke);
    const Timer first(1s);
    const Timer second(1s);
    chosen_timers.insert(Select(OnRecv(first.chan(), [](auto /*time*/) { return 1; }),
                                OnRecv(second.chan(), [](auto /*time*/) { return 2; })));
  });
  EXPECT_EQ(start_orders.size(), 6);
  EXPECT_EQ(wake_orders.size(), 6);
  EXPECT_EQ(chosen_timers.size(), 2);
}

TEST(VirtualTime, IsExact) {
  ExpectOkForAllSeeds(20, [] {
    const Time start_time = Now();
    Sleep(24h);
    EXPECT_EQ(Now() - start_time, 24h);

    const CancelScope scope(Context::Background(), 90min);
    EXPECT_TRUE(absl::IsDeadlineExceeded(Chan<int>().Recv(scope.context()).status()));
    EXPECT_EQ(Now() - start_time, 24h + 90min);

    const Ticker ticker(1min);
    for (int i = 0; i < 60; ++i) ticker.chan().Recv();
    EXPECT_EQ(Now() - start_time, 25h + 90min);
  });
}

TEST(VirtualTime, DoesNotAdvanceWhileGoroutinesRun) {
  ExpectOkForAllSeeds(3, [] {
    const Time start_time = Now();
    const Timer pending(1us);
    const Chan<int> items;
    WaitGroup group;
    group.Go([&] {
      for (int i = 0; i < 10'000; ++i) items.Send(i);
    });
    for (int i = 0; i < 10'000; ++i) items.Recv();
    EXPECT_EQ(Now(), start_time);
  });
}

TEST(VirtualTime, AdvancesWhileGoroutinesPoll) {
  const auto polls = [] {
    const Timer timer(1h);
    for (bool fired = false; !fired;) {
      Select(OnRecv(timer.chan(), [&](auto /*time*/) { fired = true; }), Otherwise([] {}));
    }
    std::atomic<bool> woke{false};
    WaitGroup group;
    group.Go([&] {
      Sleep(1s);
      woke = true;
    });
    while (!woke) Yield();
    for (const Time end = Now() + 1min; Now() < end;) {
    }
    const CancelScope scope(Context::Background(), 1s);
    while (!scope.context().done()) {
    }
  };
  EXPECT_EQ(sim::Simulate(1, polls), absl::OkStatus());
  EXPECT_EQ(sim::Explore({.busy_steps = 500}, 50, polls), absl::OkStatus());
}

TEST(SchedulingStrategy, StarvesNoGoroutine) {
  ExpectOkForAllSeeds(50, [] {
    std::atomic<bool> done{false};
    const Chan<int> ping_pong;
    WaitGroup group;
    group.Go([&] {
      while (!done) ping_pong.Send(1);
      ping_pong.Close();
    });
    group.Go([&] {
      while (ping_pong.Recv()) {
      }
    });
    group.Go([&] {
      while (!done) Async([] {}).Get();
    });
    group.Go([&] { done = true; });
    while (!done) PreemptPoint();
  });
}

TEST(Simulate, ExploresTheOrderOfForkedBodies) {
  std::set<std::string> orders;
  ExpectOkForAllSeeds(200, [&] {
    std::string order;
    ParallelInvoke([&] { order += 'a'; }, [&] { order += 'b'; });
    Future<void> child = Async([&] { order += 'd'; });
    order += 'c';
    child.Get();
    orders.insert(order);
  });
  EXPECT_EQ(orders, (std::set<std::string>{"abcd", "abdc", "bacd", "badc"}));
}

TEST(Simulate, GroupsTheIterationsOfALongLoop) {
  ExpectOkForAllSeeds(5, [] {
    EXPECT_EQ(
        ParallelReduce(0, 1'000'000, 0, [](int /*index*/) { return 1; }, std::plus()), 1'000'000);
    EXPECT_LT(Async(GoroutineId).Get(), 100'000);
  });
}

TEST(WaitUntilBlocked, WaitsForGoroutinesAndDueTimersOnly) {
  ExpectOkForAllSeeds(200, [] {
    const Time start_time = Now();
    std::atomic<int> stage = 0;
    const Chan<int> release;
    WaitGroup group;
    group.Go([&] {
      for (int i = 0; i < 5; ++i) Yield();
      stage = 1;
      release.Recv();
      stage = 2;
      Sleep(1s);
      stage = 3;
    });
    sim::WaitUntilBlocked();
    EXPECT_EQ(stage, 1);
    release.Send(0);
    sim::WaitUntilBlocked();
    EXPECT_EQ(stage, 2);
    EXPECT_EQ(Now(), start_time);
    Sleep(1s);
    sim::WaitUntilBlocked();
    EXPECT_EQ(stage, 3);
  });
}

TEST(Simulate, LetsOthersFinishAfterTheBody) {
  bool finished = false;
  ExpectOkForAllSeeds(1, [&] {
    Go([&] {
      Sleep(1h);
      finished = true;
    });
  });
  EXPECT_TRUE(finished);
}

TEST(Simulate, RunsThousandsOfGoroutines) {
  ExpectOkForAllSeeds(3, [] {
    const Chan<int> release;
    WaitGroup group;
    for (int i = 0; i < 2000; ++i) group.Go([&] { release.Recv(); });
    sim::WaitUntilBlocked();
    EXPECT_EQ(NumGoroutines(), 2001);
    release.Close();
  });
}

TEST(Simulate, KeepsPerGoroutineState) {
  GoroutineLocal<int> local;
  ExpectOkForAllSeeds(100, [&] {
    WaitGroup group;
    for (int i = 1; i <= 3; ++i) {
      group.Go({.pin_thread = i == 1}, [&, i] {
        const ThreadPin pin;
        EXPECT_EQ(*local, 0);
        *local = i;
        try {
          throw std::runtime_error(std::to_string(i));
        } catch (const std::exception&) {
          errno = i;
          Sleep(1ms);
          EXPECT_EQ(Blocking([&] { return *local; }), i);
          EXPECT_EQ(errno, i);
          EXPECT_NE(std::current_exception(), nullptr);
        }
        EXPECT_EQ(std::current_exception(), nullptr);
      });
    }
  });
}

TEST(Simulate, PreservesCallersException) {
  try {
    throw std::runtime_error("outside");
  } catch (const std::exception&) {
    const std::exception_ptr before = std::current_exception();
    ExpectOkForAllSeeds(2, [] { EXPECT_EQ(std::current_exception(), nullptr); });
    EXPECT_EQ(std::current_exception(), before);
  }
}

TEST(Simulate, DoesNotSwitchInsideExclusiveSections) {
  ExpectOkForAllSeeds(200, [] {
    std::mutex mutex;
    std::atomic<int> entry_count = 0;
    const Chan<int> sink(100);
    const auto critical_section = [&] {
      EXPECT_EQ(++entry_count, 1);
      for (int i = 0; i < 3; ++i) sink.Send(i);
      --entry_count;
    };
    WaitGroup group;
    for (int i = 0; i < 2; ++i) {
      group.Go([&] {
        const std::lock_guard lock(mutex);
        critical_section();
      });
    }
    group.Go([&] {
      const NoPreempt no_preempt;
      critical_section();
    });
    EXPECT_TRUE(StopTheWorld(critical_section).ok());
  });
}

TEST(Simulate, LetsAStdMutexBeHeldAcrossAWait) {
  ExpectOkForAllSeeds(50, [] {
    std::mutex mutex;
    const std::lock_guard lock(mutex);
    EXPECT_FALSE(Async([&] { return mutex.try_lock(); }).Get());
  });
}

TEST(Simulate, SetProcsChangesOnlyReportedCount) {
  ExpectOkForAllSeeds(5, [] {
    EXPECT_EQ(SetProcs(16), 4);
    EXPECT_EQ(Async([] { return Procs(); }).Get(), 16);
  });
  EXPECT_EQ(Procs(), 0);
}

TEST(Simulate, AllowsPrintingAndLogging) {
  ExpectOkForAllSeeds(1, [] {
    EXPECT_EQ(write(STDERR_FILENO, "printed\n", 8), 8);
    LOG(INFO) << "logged";
  });
}

TEST(Simulate, OtherThreadsSeeRealClock) {
  ExpectOkForAllSeeds(1, [] {
    const Time before = std::chrono::steady_clock::now();
    Time thread_time;
    std::thread([&] { thread_time = Now(); }).join();
    EXPECT_GE(thread_time, before);
    EXPECT_LE(thread_time, std::chrono::steady_clock::now());
  });
}

TEST(Simulate, RunsAPipeOnVirtualTime) {
  ExpectOkForAllSeeds(50, [] {
    std::pair<net::Conn, net::Conn> conns = net::Pipe();
    WaitGroup writer;
    writer.Go([&] {
      Sleep(2h);
      EXPECT_EQ(conns.first.Write("x"), absl::OkStatus());
    });
    std::array<char, 1> byte{};
    conns.second.SetReadDeadline(Now() + 1h);
    EXPECT_TRUE(absl::IsDeadlineExceeded(conns.second.ReadFull(byte)));
    conns.second.SetReadDeadline(kNoDeadline);
    EXPECT_EQ(conns.second.ReadFull(byte), absl::OkStatus());
    EXPECT_EQ(byte[0], 'x');
  });
}

}  // namespace
}  // namespace weft
