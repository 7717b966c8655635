// Checks that no thread sleeps while it has work. A lost wake-up appears as a deadlock.
#include <array>

#include "weft/base/note.h"
#include "weft/base/spin_lock.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/state/blocking_poller.h"
#include "weft/scheduler/internal/state/spinning_counters.h"
#include "weft/verify/assertions.h"

namespace weft::verify {
namespace {

using internal::Atomic;
using enum std::memory_order;

// The sleeper's first wait may time out.
ExploreResult ExploreTwoWakers(Fault fault = {}) {
  struct {
    Note note;
    std::array<Atomic<bool>, 2> done;
  } shared;
  const auto sleeper = [&] {
    shared.note.Sleep(kSecond);
    while (!shared.done[0].load(relaxed) || !shared.done[1].load(relaxed)) shared.note.Sleep();
  };
  const auto waker = [&](int index) {
    return [&shared, index] {
      shared.done[index].store(true, relaxed);
      shared.note.Wake();
    };
  };
  return Explore(shared, {fault, kSecond}, {sleeper, waker(0), waker(1)});
}

TEST(Note, LosesNoWake) {
  EXPECT_TRUE(Passes(ExploreTwoWakers()));
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreTwoWakers(DropWake("Note::Wake"))));
}

// One machine spins and goes idle, while two other threads each enqueue a goroutine that only that
// machine runs. The calls to SpinningCounters follow WakeProcessor and the scheduler's recheck
// before a machine parks.
class IdleMachineModel {
 public:
  void Enqueue(int index) {
    queue_.Push(internal::kDefaultLevel, goroutines_[index]);
    if (!counters_.TryStartFirstSpinner()) return;
    const internal::SpinLockHolder holder(lock_);
    if (TakeIdleProcessor()) {
      started_.Wake();
    } else {
      counters_.StopSpinning();
    }
  }

  void RunAll(bool recheck) {
    bool spinning = false;
    for (std::size_t run_count = 0; run_count < goroutines_.size();) {
      if (queue_.Pop() != nullptr) {
        ++run_count;
        continue;
      }
      {
        const internal::SpinLockHolder holder(lock_);
        counters_.AddIdleProcessors(1);
      }
      counters_.PrepareToRecheck(spinning);
      spinning = !recheck || queue_.empty() || !ReacquireProcessor();
      if (spinning) started_.Sleep();
    }
  }

 private:
  bool ReacquireProcessor() {
    const internal::SpinLockHolder holder(lock_);
    return TakeIdleProcessor();
  }

  bool TakeIdleProcessor() {
    if (counters_.idle_processors() == 0) return false;
    counters_.AddIdleProcessors(-1);
    return true;
  }

  std::array<internal::Goroutine, 2> goroutines_;
  internal::GlobalQueue queue_;
  internal::SpinningCounters counters_;
  internal::SpinLock lock_;
  Note started_;
};

ExploreResult ExploreEnqueueAndGoIdle(Fault fault = {}, bool recheck = true) {
  IdleMachineModel model;
  return Explore(
      model, {fault},
      {[&] { model.RunAll(recheck); }, [&] { model.Enqueue(0); }, [&] { model.Enqueue(1); }});
}

TEST(SpinningCounters, LoseNoWakeUp) { EXPECT_TRUE(Passes(ExploreEnqueueAndGoIdle())); }

TEST(SpinningCounters, FailWithoutFenceAfterEnqueue) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreEnqueueAndGoIdle(DropFence("::TryStartFirstSpinner"))));
}

TEST(SpinningCounters, FailWithoutRecheck) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreEnqueueAndGoIdle({}, /*recheck=*/false)));
}

// Sysmon sleeps while a processor is idle, and must wake when the last idle one is taken.
ExploreResult ExploreMonitorAndWork(Fault fault = {}) {
  struct {
    ThreadState thread;
    Participant monitor{thread};
    Coordinator world{nullptr};
    internal::SpinningCounters counters;
  } shared;
  shared.world.Join(shared.monitor);
  shared.world.LeaveSafe(shared.monitor);
  shared.counters.AddIdleProcessors(2);
  const auto monitor = [&] {
    const auto any_idle = [&] { return shared.counters.idle_processors() > 0; };
    while (any_idle()) shared.world.MonitorSleep(shared.monitor, kNever, any_idle);
  };
  const auto taker = [&] {
    shared.counters.AddIdleProcessors(-1);
    shared.world.WakeMonitor();
  };
  return Explore(shared, {fault}, {monitor, taker, taker});
}

TEST(Monitor, LosesNoWakeUp) { EXPECT_TRUE(Passes(ExploreMonitorAndWork())); }

TEST(Monitor, FailsWithoutFenceOrSysmonwaitLoad) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreMonitorAndWork(DropFence("::MonitorSleep"))));
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreMonitorAndWork(OverrideLoad("::WakeMonitor", seq_cst))));
}

// A machine blocks until a timer that never expires, while another thread adds an earlier timer.
ExploreResult ExplorePollerAndEarlierTimer(Fault fault = {}) {
  struct {
    internal::BlockingPoller poller;
    Atomic<Nanos> earliest{2 * kSecond};
  } shared;
  const auto machine = [&] {
    while (MonotonicNow() < kSecond) {
      Require(shared.poller.TryAcquire(), "the blocking poller was not released");
      internal::WakeList woken;
      shared.poller.BlockAndRelease(shared.earliest.load(relaxed), woken);
    }
  };
  const auto adder = [&] {
    shared.earliest.store(kSecond, relaxed);
    internal::FullFence();
    shared.poller.WakeBy(kSecond);
  };
  return Explore(shared, {fault, kSecond}, {machine, adder});
}

TEST(BlockingPoller, WakesForEarlierTimer) { EXPECT_TRUE(Passes(ExplorePollerAndEarlierTimer())); }

TEST(BlockingPoller, FailsWithoutFenceAfterAddingTimer) {
  EXPECT_TRUE(FailsWith(kDeadlock,
                        ExplorePollerAndEarlierTimer(DropFence("ExplorePollerAndEarlierTimer"))));
}

}  // namespace
}  // namespace weft::verify
