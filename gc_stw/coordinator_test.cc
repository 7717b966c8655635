#include "weft/gc_stw/coordinator.h"

#include <atomic>
#include <chrono>
#include <ctime>
#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/test_threads.h"

namespace weft {
namespace {

using internal::IdleParticipant;
using internal::ParticipantThread;
using internal::ScopedTimeout;
using internal::WaitUntil;

template <class F>
void RunWhileStopped(Coordinator& world, Participant* self, F action) {
  world.BeginTurn(self);
  EXPECT_EQ(world.StopAll(self), nullptr);
  action();
  world.StartAll();
  world.EndTurn();
}

// Calls `round` up to `max_count` times, and stops early after 400 ms.
template <class F>
void RepeatWithTimeLimit(int max_count, F round) {
  const Nanos end = MonotonicNow() + (400 * kMillisecond);
  for (int i = 0; i < max_count && MonotonicNow() < end; ++i) round();
}

class CoordinatorTest : public testing::Test {
 protected:
  auto MakePollStep() {
    return [this](ParticipantThread& self) { world_.Poll(self); };
  }
  auto MakeConditionalPollStep(const std::atomic<bool>& should_poll) {
    return [this, &should_poll](ParticipantThread& self) {
      if (should_poll) world_.Poll(self);
    };
  }

  Coordinator world_{ParticipantThread::CountInterrupt};
};

TEST_F(CoordinatorTest, ClaimsSafeParticipantsWithoutInterruptingThem) {
  const ScopedTimeout timeout;
  Coordinator world([](Participant&, int) { ADD_FAILURE(); });
  std::deque<IdleParticipant> idle;
  for (int i = 0; i < 10'000; ++i) idle.emplace_back(world);
  RunWhileStopped(world, &idle.front(), [&] {
    EXPECT_TRUE(world.gcwaiting());
    int stopped = 0;
    world.ForEach([&](Participant& participant) { stopped += participant.stopped() ? 1 : 0; });
    EXPECT_EQ(stopped, 9'999);
  });
  EXPECT_FALSE(world.gcwaiting());
  for (const Participant& participant : idle) EXPECT_FALSE(participant.stopped());
}

TEST_F(CoordinatorTest, ConcurrentStoppersExcludeEachOtherAndEveryMutator) {
  const ScopedTimeout timeout;
  struct Pair {
    volatile long first = 0;
    volatile long second = 0;
  };
  std::vector<Pair> pairs(4);
  int stop_count = 0;
  std::atomic<int> expected_stop_count{0};
  const auto check = [&](Participant* self) {
    RunWhileStopped(world_, self, [&] {
      for (const Pair& pair : pairs) EXPECT_TRUE(pair.first == pair.second);
      ++stop_count;
    });
    ++expected_stop_count;
  };
  {
    std::deque<ParticipantThread> threads;
    for (Pair& pair : pairs) {
      threads.emplace_back(world_, [&](ParticipantThread& self) {
        pair.first = pair.first + 1;
        pair.second = pair.second + 1;
        if (self.step_count() % 500 == 0) {
          check(&self);
        } else if (self.step_count() % 2 == 0) {
          world_.Poll(self);
        } else {
          world_.EnterSafe(self);
          world_.LeaveSafe(self);
        }
      });
    }
    RepeatWithTimeLimit(2000, [&] { check(nullptr); });
  }
  EXPECT_EQ(stop_count, expected_stop_count);
}

TEST_F(CoordinatorTest, ParkedThreadRunsBetweenConsecutiveStops) {
  const ScopedTimeout timeout;
  const ParticipantThread thread(world_, MakePollStep());
  long before = -1;
  RepeatWithTimeLimit(200, [&] {
    RunWhileStopped(world_, nullptr, [&] {
      EXPECT_FALSE(thread.thread().HasRequestFlags(ThreadState::kStop));
      EXPECT_GT(thread.step_count(), before);
      before = thread.step_count();
    });
  });
}

TEST_F(CoordinatorTest, QueuedStopperIsSafeAndPrecedesLaterOne) {
  const ScopedTimeout timeout;
  std::atomic<bool> begin{false};
  bool acquired_turn = false;
  ParticipantThread queued(world_, [&](ParticipantThread& self) {
    if (!begin.exchange(false)) return;
    world_.BeginTurn(&self);
    acquired_turn = true;
    world_.EndTurn();
  });
  world_.BeginTurn(nullptr);
  begin = true;
  WaitUntil([&] { return queued.safe(); });
  EXPECT_EQ(world_.StopAll(nullptr), nullptr);
  EXPECT_EQ(queued.interrupt_count(), 0);
  world_.StartAll();
  world_.EndTurn();
  world_.BeginTurn(nullptr);
  EXPECT_TRUE(acquired_turn);
  world_.EndTurn();
}

TEST_F(CoordinatorTest, TimeoutReturnsStragglerAndRestartsWorld) {
  const ScopedTimeout timeout;
  std::atomic<bool> should_poll{false};
  const ParticipantThread straggler(world_, MakeConditionalPollStep(should_poll));
  const IdleParticipant idle(world_);
  world_.BeginTurn(nullptr);
  const Nanos deadline = MonotonicNow() + (5 * kMillisecond);
  EXPECT_EQ(world_.StopAll(nullptr, deadline), &straggler);
  EXPECT_GE(MonotonicNow(), deadline);
  world_.EndTurn();
  EXPECT_FALSE(world_.gcwaiting());
  EXPECT_FALSE(idle.stopped());
  EXPECT_FALSE(straggler.thread().HasRequestFlags(ThreadState::kStop));
  should_poll = true;
  straggler.WaitForProgress();
  RunWhileStopped(world_, nullptr, [&] { EXPECT_TRUE(straggler.stopped()); });
}

TEST_F(CoordinatorTest, RepeatsInterruptUntilThreadParks) {
  const ScopedTimeout timeout;
  const ParticipantThread slow(world_, [&](ParticipantThread& self) {
    if (self.interrupt_count() >= 5) world_.Poll(self);
  });
  RunWhileStopped(world_, nullptr, [&] { EXPECT_GE(slow.interrupt_count(), 5); });
}

TEST_F(CoordinatorTest, CancellationRacesWithParking) {
  const ScopedTimeout timeout;
  std::deque<ParticipantThread> threads;
  for (int i = 0; i < 2; ++i) {
    threads.emplace_back(world_, [&](ParticipantThread& self) {
      if (self.step_count() % 16'384 == 0) world_.Poll(self);
    });
  }
  world_.BeginTurn(nullptr);
  RepeatWithTimeLimit(3000, [&] {
    const bool stopped = world_.StopAll(nullptr, 0) == nullptr;
    for (const ParticipantThread& thread : threads) {
      EXPECT_EQ(thread.stopped(), stopped);
      EXPECT_FALSE(thread.thread().HasRequestFlags(ThreadState::kStop));
    }
    if (stopped) world_.StartAll();
  });
  world_.EndTurn();
}

TEST_F(CoordinatorTest, ThreadsJoinAndLeaveDuringStop) {
  const ScopedTimeout timeout;
  std::optional<IdleParticipant> leaver(std::in_place, world_);
  std::atomic<bool> joined{false};
  std::jthread joiner;
  RunWhileStopped(world_, nullptr, [&] {
    leaver.reset();
    joiner = std::jthread([&] {
      IdleParticipant self(world_);
      EXPECT_TRUE(self.stopped());
      joined = true;
      world_.LeaveSafe(self);
      EXPECT_FALSE(world_.gcwaiting());
      world_.EnterSafe(self);
    });
    WaitUntil([&] { return joined.load(); });
  });
}

TEST_F(CoordinatorTest, ThreadsJoinAndLeaveDuringStopsAndHandshakes) {
  const ScopedTimeout timeout;
  const std::jthread churn([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) const ParticipantThread thread(world_, MakePollStep());
  });
  const auto expect_stopped = [](Participant& participant) { EXPECT_TRUE(participant.stopped()); };
  RepeatWithTimeLimit(1'000'000, [&] {
    RunWhileStopped(world_, nullptr, [&] { world_.ForEach(expect_stopped); });
    world_.BeginTurn(nullptr);
    EXPECT_EQ(world_.Handshake(nullptr, Coordinator::kNever, expect_stopped), nullptr);
    world_.EndTurn();
  });
}

TEST_F(CoordinatorTest, SuspendStopsOneThreadWhileOthersRun) {
  const ScopedTimeout timeout;
  ParticipantThread suspended(world_, MakePollStep());
  const ParticipantThread other(world_, MakePollStep());
  world_.BeginTurn(nullptr);
  ASSERT_TRUE(world_.Suspend(suspended));
  const long step_count = suspended.step_count();
  other.WaitForProgress();
  EXPECT_EQ(suspended.step_count(), step_count);
  EXPECT_FALSE(world_.gcwaiting());
  world_.Resume(suspended);
  world_.EndTurn();
  suspended.WaitForProgress();
}

TEST_F(CoordinatorTest, HandshakeSkipsStraggler) {
  const ScopedTimeout timeout;
  const std::atomic<bool> should_poll{false};
  IdleParticipant self(world_);
  IdleParticipant idle(world_);
  const ParticipantThread straggler(world_, MakeConditionalPollStep(should_poll));
  std::vector<Participant*> visited;
  world_.BeginTurn(&self);
  EXPECT_EQ(world_.Handshake(&self, 0,
                             [&](Participant& participant) { visited.push_back(&participant); }),
            &straggler);
  world_.EndTurn();
  EXPECT_EQ(visited, (std::vector<Participant*>{&idle, &self}));
}

TEST(CoordinatorSignalTest, StopsLoopThatNeverPolls) {
  const ScopedTimeout timeout;
  Coordinator world(ParticipantThread::SendSignal);
  const ParticipantThread spinner(world, [](ParticipantThread&) {});
  RepeatWithTimeLimit(
      500, [&] { RunWhileStopped(world, nullptr, [&] { EXPECT_TRUE(spinner.stopped()); }); });
  spinner.WaitForProgress();
}

TEST(CoordinatorSignalTest, LateSignalIsDeliveredBeforeEnterSafeReturns) {
  const ScopedTimeout timeout;
  Coordinator world([](Participant& participant, int attempt) {
    WaitUntil([&] { return participant.safe(); });
    // If EnterSafe failed to wait for its release, this delay would let it reach nanosleep.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ParticipantThread::SendSignal(participant, attempt);
  });
  std::atomic<int> call_count{0};
  const ParticipantThread sleeper(world, [&](ParticipantThread& self) {
    if (!self.stop_requested()) return;
    world.EnterSafe(self);
    const timespec duration = ToTimespec(5 * kMillisecond);
    EXPECT_EQ(nanosleep(&duration, nullptr), 0);
    world.LeaveSafe(self);
    ++call_count;
  });
  for (int round = 1; round <= 10; ++round) {
    RunWhileStopped(world, nullptr, [] {});
    WaitUntil([&] { return call_count == round; });
  }
}

TEST(CoordinatorSignalTest, NoSignalInterruptsCallMadeWhileSafe) {
  const ScopedTimeout timeout;
  Coordinator world(ParticipantThread::SendSignal);
  const ParticipantThread sleeper(world, [&](ParticipantThread& self) {
    // The spin is long enough to receive a request, and often too short for the signal to arrive.
    for (long remaining = self.step_count() % 256; remaining > 0; --remaining) internal::CpuRelax();
    if (self.step_count() % 2 == 0) world.Poll(self);
    world.EnterSafe(self);
    const timespec duration = ToTimespec(1);
    EXPECT_EQ(nanosleep(&duration, nullptr), 0);
    world.LeaveSafe(self);
  });
  const auto round = [&] {
    world.BeginTurn(nullptr);
    if (world.StopAll(nullptr, 0) == nullptr) world.StartAll();
    world.EndTurn();
  };
  RepeatWithTimeLimit(100'000'000, round);
  while (sleeper.interrupt_count() == 0) round();
}

TEST_F(CoordinatorTest, MonitorLosesNoWakeUp) {
  const ScopedTimeout timeout;
  std::atomic<int> work{0};
  std::atomic<bool> done{false};
  const ParticipantThread monitor(world_, [&](ParticipantThread& self) {
    world_.MonitorSleep(self, Coordinator::kNever, [&] { return work == 0 && !done; });
    work = 0;
  });
  RepeatWithTimeLimit(20'000, [&] {
    work = 1;
    world_.WakeMonitor();
    const Nanos deadline = MonotonicNow() + (internal::kTestTimeout / 2);
    EXPECT_TRUE(internal::PollUntil(deadline, [&] { return work == 0; })) << "a wake-up was lost";
  });
  done = true;
  world_.NudgeMonitor();
}

TEST_F(CoordinatorTest, MonitorNapIsClaimableAndIgnoresWakeMonitor) {
  const ScopedTimeout timeout;
  std::atomic<bool> has_woken{false};
  const ParticipantThread monitor(world_, [&](ParticipantThread& self) {
    if (!has_woken) world_.MonitorNap(self, Coordinator::kNever);
    has_woken = true;
  });
  WaitUntil([&] { return monitor.safe(); });
  world_.WakeMonitor();
  RunWhileStopped(world_, nullptr, [&] {
    world_.NudgeMonitor();
    EXPECT_TRUE(monitor.stopped());
    EXPECT_FALSE(has_woken);
  });
  WaitUntil([&] { return has_woken.load(); });
  EXPECT_EQ(monitor.interrupt_count(), 0);
}

using CoordinatorDeathTest = CoordinatorTest;

TEST_F(CoordinatorDeathTest, ReportsMisuse) {
  IdleParticipant self(world_);
  Participant unjoined(CurrentThread());
  EXPECT_DEATH(world_.Join(self), "already joined");
  EXPECT_DEATH(world_.Leave(unjoined), "has not joined");
  EXPECT_DEATH(Coordinator(nullptr).Leave(self), "has not joined");
  EXPECT_DEATH(world_.EnterSafe(self), "already safe");
  EXPECT_DEATH(static_cast<void>(world_.StopAll(nullptr)), "StopAll without BeginTurn");
  EXPECT_DEATH(world_.StartAll(), "the world is running");
  EXPECT_DEATH(world_.Resume(self), "without Suspend");
  world_.LeaveSafe(self);
  EXPECT_DEATH(world_.LeaveSafe(self), "without EnterSafe");
  EXPECT_DEATH(world_.Leave(self), "running participant");
  RunWhileStopped(world_, &self, [&] {
    EXPECT_DEATH(world_.BeginTurn(&self), "do not nest");
    EXPECT_DEATH(static_cast<void>(world_.StopAll(&self)), "during a stop");
    EXPECT_DEATH(static_cast<void>(world_.Suspend(self)), "of the caller");
    EXPECT_DEATH(world_.EndTurn(), "before StartAll");
  });
  world_.EnterSafe(self);
}

}  // namespace
}  // namespace weft
