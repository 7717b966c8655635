// Small programs with the classic concurrency bugs. Each takes `fixed`, which corrects it.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <ostream>
#include <shared_mutex>
#include <string>

#include "absl/status/status.h"
#include "gtest/gtest-spi.h"
#include "gtest/gtest.h"
#include "weft/testing/simulate.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

void LockOrderInversion(bool fixed) {
  Mutex first;
  Mutex second;
  const auto lock_both = [](Mutex& outer, Mutex& inner) {
    const std::lock_guard outer_lock(outer);
    const std::lock_guard inner_lock(inner);
  };
  WaitGroup group;
  group.Go([&] { lock_both(first, second); });
  group.Go([&] { fixed ? lock_both(first, second) : lock_both(second, first); });
}

void DiningPhilosophers(bool fixed) {
  std::array<Mutex, 4> forks;
  WaitGroup table;
  for (std::size_t seat = 0; seat < forks.size(); ++seat) {
    table.Go([&, seat] {
      const std::size_t next = (seat + 1) % forks.size();
      const bool swap = fixed && next < seat;
      const std::lock_guard left(forks[swap ? next : seat]);
      const std::lock_guard right(forks[swap ? seat : next]);
    });
  }
}

void AbandonedSender(bool fixed) {
  const Chan<int> result(fixed ? 1 : 0);
  Go([result] {
    Sleep(1s);
    result.Send(42);
  });
  Select(OnRecv(result, [](std::optional<int> /*value*/) {}), OnTimeout(1s, [] {}));
}

void CloseRacingSend(bool fixed) {
  const Chan<int> items(2);
  WaitGroup senders;
  senders.Go([&] { EXPECT_TRUE(items.Send(Context::Background(), 1).ok()); });
  EXPECT_TRUE(items.Send(Context::Background(), 2).ok());
  if (fixed) senders.Wait();
  items.Close();
}

void DoubleClose(bool fixed) {
  const Chan<int> done;
  Once once;
  const auto close = [&] { EXPECT_TRUE(done.Close()); };
  const auto close_if_open = [&] {
    Select(OnRecv(done, [](std::optional<int> /*closed*/) {}), Otherwise(close));
  };
  WaitGroup group;
  for (int i = 0; i < 2; ++i) group.Go([&] { fixed ? once.Do(close) : close_if_open(); });
}

void MissedSignal(bool fixed) {
  Mutex mutex;
  Cond changed;
  std::atomic<bool> ready{false};
  WaitGroup group;
  group.Go([&] {
    std::unique_lock lock(mutex, std::defer_lock);
    if (fixed) lock.lock();
    ready = true;
    changed.Signal();
  });
  const std::lock_guard lock(mutex);
  while (!ready) changed.Wait(mutex);
}

void IfInsteadOfWhile(bool fixed) {
  Mutex mutex;
  Cond changed;
  int items = 0;
  WaitGroup group;
  for (int i = 0; i < 2; ++i) {
    group.Go([&] {
      const std::lock_guard lock(mutex);
      if (items <= 0) changed.Wait(mutex);
      while (fixed && items <= 0) changed.Wait(mutex);
      EXPECT_GE(--items, 0);
    });
  }
  for (int i = 0; i < 2; ++i) {
    const std::lock_guard lock(mutex);
    ++items;
    changed.Broadcast();
  }
}

void SignalInsteadOfBroadcast(bool fixed) {
  Mutex mutex;
  Cond changed;
  bool open = false;
  WaitGroup group;
  for (int i = 0; i < 2; ++i) {
    group.Go([&] {
      const std::lock_guard lock(mutex);
      changed.Wait(mutex, [&] { return open; });
    });
  }
  const std::lock_guard lock(mutex);
  open = true;
  fixed ? changed.Broadcast() : changed.Signal();
}

void AddAfterWait(bool fixed) {
  std::atomic<int> finished{0};
  WaitGroup work_group;
  WaitGroup goroutines;
  for (int i = 0; i < 2; ++i) {
    if (fixed) work_group.Add();
    goroutines.Go([&] {
      if (!fixed) work_group.Add();
      ++finished;
      work_group.Done();
    });
  }
  work_group.Wait();
  EXPECT_EQ(finished, 2);
}

void DoneBeforeWrite(bool fixed) {
  std::atomic<int> result{0};
  WaitGroup work_group;
  WaitGroup goroutines;
  work_group.Add();
  goroutines.Go([&] {
    if (!fixed) work_group.Done();
    result = 42;
    if (fixed) work_group.Done();
  });
  work_group.Wait();
  EXPECT_EQ(result, 42);
}

void StartBeforeInitialization(bool fixed) {
  std::atomic<int> port{0};
  WaitGroup group;
  if (fixed) port = 80;
  group.Go([&] { EXPECT_EQ(port, 80); });
  port = 80;
}

void CheckThenAct(bool fixed) {
  Mutex mutex;
  int balance = 100;
  const auto withdraw = [&] {
    std::unique_lock lock(mutex);
    if (balance < 100) return;
    if (!fixed) {
      lock.unlock();
      lock.lock();
    }
    balance -= 100;
  };
  WaitGroup group;
  group.Go(withdraw);
  group.Go(withdraw);
  group.Wait();
  EXPECT_EQ(balance, 0);
}

void LostUpdate(bool fixed) {
  RWMutex mutex;
  int count = 0;
  WaitGroup group;
  for (int i = 0; i < 2; ++i) {
    group.Go([&] {
      std::shared_lock read_lock(mutex);
      const int previous_count = count;
      read_lock.unlock();
      const std::lock_guard write_lock(mutex);
      count = (fixed ? count : previous_count) + 1;
    });
  }
  group.Wait();
  EXPECT_EQ(count, 2);
}

void RecursiveReadLock(bool fixed) {
  RWMutex mutex;
  WaitGroup group;
  group.Go([&] { const std::lock_guard write_lock(mutex); });
  const std::shared_lock outer(mutex);
  if (!fixed) const std::shared_lock inner(mutex);
}

void SendWhileLocked(bool fixed) {
  Mutex mutex;
  const Chan<int> events;
  WaitGroup group;
  group.Go([&] {
    std::unique_lock lock(mutex);
    if (fixed) lock.unlock();
    events.Send(1);
  });
  {
    const std::lock_guard lock(mutex);
  }
  EXPECT_EQ(events.Recv(), 1);
}

void LostNotification(bool fixed) {
  const Chan<int> wake(fixed ? 1 : 0);
  Go([wake] { static_cast<void>(wake.TrySend(1)); });
  EXPECT_EQ(wake.Recv(), 1);
}

void SizeThenReceive(bool fixed) {
  const Chan<int> jobs(1);
  jobs.Send(1);
  WaitGroup group;
  for (int i = 0; i < 2; ++i) {
    group.Go([&] {
      if (fixed) {
        Select(OnRecv(jobs, [](std::optional<int> /*job*/) {}), Otherwise([] {}));
      } else if (jobs.size() > 0) {
        EXPECT_EQ(jobs.Recv(), 1);
      }
    });
  }
}

void SelectHasNoPriority(bool fixed) {
  const Chan<int> items(1);
  const Chan<int> stop;
  WaitGroup group;
  group.Go([&] {
    items.Send(1);
    stop.Close();
  });
  int received = 0;
  for (bool stopped = false; !stopped;) {
    Select(OnRecv(items, [&](std::optional<int> /*item*/) { ++received; }),
           OnRecv(stop, [&](std::optional<int> /*closed*/) { stopped = true; }));
  }
  while (fixed && items.size() > 0) received += *items.Recv();
  EXPECT_EQ(received, 1);
}

void SendThatIgnoresCancellation(bool fixed) {
  CancelScope scope(Context::Background());
  const Chan<int> numbers;
  Go([=, context = scope.context()] {
    for (int next = 0; !context.done(); ++next) {
      numbers.Send(fixed ? context : Context::Background(), next).IgnoreError();
    }
  });
  EXPECT_EQ(numbers.Recv(), 0);
  scope.Cancel();
}

void PermitsTakenOneByOne(bool fixed) {
  Semaphore permits(2);
  WaitGroup group;
  for (int i = 0; i < 2; ++i) {
    group.Go([&] {
      permits.Acquire(fixed ? 2 : 1);
      if (!fixed) permits.Acquire(1);
      permits.Release(2);
    });
  }
}

void StopRacingCallback(bool fixed) {
  Mutex mutex;
  bool open = true;
  const Chan<int> ran(1);
  const FuncTimer heartbeat = AfterFunc(1s, [&] {
    {
      const std::lock_guard lock(mutex);
      EXPECT_TRUE(open);
    }
    ran.Send(1);
  });
  Sleep(1s);
  if (!heartbeat.Stop() && fixed) ran.Recv();
  {
    const std::lock_guard lock(mutex);
    open = false;
  }
  sim::WaitUntilBlocked();
}

// The bug appears only if one goroutine takes forty steps while another takes none.
void RingOverrun(bool fixed) {
  constexpr int kSlotCount = 40;
  Semaphore free_slots(fixed ? kSlotCount : kSlotCount + 1);
  std::atomic<int> written{0};
  WaitGroup group;
  group.Go([&] {
    for (int i = 0; i <= kSlotCount; ++i) {
      free_slots.Acquire();
      ++written;
    }
  });
  Yield();
  EXPECT_LE(written, kSlotCount) << "the first slot was overwritten before it was read";
  while (written == 0) Yield();
  free_slots.Release();
}

struct Bug {
  const char* name;
  void (*program)(bool fixed);
  const char* symptom;
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

// Keeps the failures of the programs' EXPECTs from failing this test.
template <class F>
absl::Status RunWithFailuresSuppressed(F simulate) {
  testing::TestPartResultArray failures;
  const testing::ScopedFakeTestPartResultReporter reporter(&failures);
  return simulate();
}

class ClassicBug : public testing::TestWithParam<Bug> {};

TEST_P(ClassicBug, IsFoundAndReplayed) {
  const auto buggy = [] { GetParam().program(/*fixed=*/false); };
  const absl::Status found = RunWithFailuresSuppressed([&] { return sim::Explore(1000, buggy); });
  ASSERT_NE(found.message().find(GetParam().symptom), std::string::npos) << found;
  const std::optional<std::uint64_t> seed = sim::FailingSeed(found);
  ASSERT_TRUE(seed.has_value()) << found;
  RecordProperty("seed", static_cast<int>(*seed));

  const absl::Status replayed =
      RunWithFailuresSuppressed([&] { return sim::Simulate(*seed, buggy); });
  const auto strip_stacks = [](const absl::Status& status) {
    return std::string(status.message().substr(0, status.message().find(" of virtual time")));
  };
  EXPECT_EQ(strip_stacks(replayed), strip_stacks(found));
}

// A bug that appeared in every schedule would not test the search.
TEST_P(ClassicBug, PassesInSomeSchedule) {
  bool passed = false;
  for (std::uint64_t seed = 1; seed <= 1000 && !passed; ++seed) {
    passed = RunWithFailuresSuppressed([&] {
               return sim::Simulate(seed, [] { GetParam().program(false); });
             }).ok();
  }
  EXPECT_TRUE(passed);
}

TEST_P(ClassicBug, PassesOnceCorrected) {
  EXPECT_EQ(sim::Explore(1000, [] { GetParam().program(/*fixed=*/true); }), absl::OkStatus());
}

#define WEFT_BUG(program, symptom) \
  Bug { #program, &(program), symptom }

INSTANTIATE_TEST_SUITE_P(
    Explore, ClassicBug,
    testing::Values(
        WEFT_BUG(LockOrderInversion, "deadlock"), WEFT_BUG(DiningPhilosophers, "deadlock"),
        WEFT_BUG(AbandonedSender, "leak"), WEFT_BUG(CloseRacingSend, "expectation"),
        WEFT_BUG(DoubleClose, "expectation"), WEFT_BUG(MissedSignal, "deadlock"),
        WEFT_BUG(IfInsteadOfWhile, "expectation"), WEFT_BUG(SignalInsteadOfBroadcast, "deadlock"),
        WEFT_BUG(AddAfterWait, "expectation"), WEFT_BUG(DoneBeforeWrite, "expectation"),
        WEFT_BUG(StartBeforeInitialization, "expectation"), WEFT_BUG(CheckThenAct, "expectation"),
        WEFT_BUG(LostUpdate, "expectation"), WEFT_BUG(RecursiveReadLock, "deadlock"),
        WEFT_BUG(SendWhileLocked, "deadlock"), WEFT_BUG(LostNotification, "deadlock"),
        WEFT_BUG(SizeThenReceive, "deadlock"), WEFT_BUG(SelectHasNoPriority, "expectation"),
        WEFT_BUG(SendThatIgnoresCancellation, "leak"), WEFT_BUG(PermitsTakenOneByOne, "deadlock"),
        WEFT_BUG(StopRacingCallback, "expectation"), WEFT_BUG(RingOverrun, "expectation")),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace weft
