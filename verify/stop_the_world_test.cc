#include <array>

#include "weft/gc_stw/coordinator.h"
#include "weft/verify/assertions.h"

namespace weft::verify {
namespace {

using internal::Atomic;
using enum std::memory_order;

constexpr const char* kRanWhileStopped = "a thread ran while it was stopped";

struct Worker {
  // A thread counts as stopped only after its buffered stores have reached memory.
  void Work() {
    working.store(true, relaxed);
    working.store(false, relaxed);
  }

  ThreadState thread;
  Participant participant{thread};
  Atomic<bool> working{false};
};

struct Threads {
  explicit Threads(int joined_count) {
    for (int i = 0; i < joined_count; ++i) {
      world.Join(workers[i].participant);
      world.LeaveSafe(workers[i].participant);
    }
  }

  void RequireNotWorking(const Worker& worker) const {
    Require(!worker.working.load(relaxed), kRanWhileStopped);
  }

  // Returns whether every thread stopped before `deadline`.
  bool StopAll(Participant* self, Nanos deadline = kNever) {
    world.BeginTurn(self);
    const bool stopped = world.StopAll(self, deadline) == nullptr;
    if (stopped) {
      for (const Worker& worker : workers) RequireNotWorking(worker);
      world.StartAll();
    }
    world.EndTurn();
    return stopped;
  }

  // Passes a safepoint and a safe region, and ends in the safe state.
  void RunWorker(Worker& self) {
    self.Work();
    world.Poll(self.participant);
    self.Work();
    world.EnterSafe(self.participant);
    world.LeaveSafe(self.participant);
    self.Work();
    world.EnterSafe(self.participant);
  }

  void RequireNoPendingStop() const {
    for (const Worker& worker : workers) {
      Require(!worker.participant.stopped() && !worker.thread.HasRequestFlags(ThreadState::kStop),
              "a request remained after its stop");
    }
  }

  Coordinator world{nullptr};
  std::array<Worker, 2> workers;
};

ExploreResult ExploreConsecutiveStops(Fault fault = {}) {
  Threads threads(1);
  const auto stopper = [&] {
    for (int i = 0; i < 2; ++i) {
      Require(threads.StopAll(nullptr), "a stop without a deadline timed out");
    }
  };
  return Explore(threads, {fault}, {stopper, [&] { threads.RunWorker(threads.workers[0]); }},
                 [&] { threads.RequireNoPendingStop(); });
}

TEST(StopTheWorld, StopsAndRestartsThread) { EXPECT_TRUE(Passes(ExploreConsecutiveStops())); }

TEST(StopTheWorld, FailsWithoutWakeAfterRelease) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreConsecutiveStops(DropWake("Participant::Release"))));
}

ExploreResult ExplorePollAndStop(Fault fault = {}) {
  Threads threads(1);
  Worker& worker = threads.workers[0];
  const auto poller = [&] {
    threads.world.Poll(worker.participant);
    worker.Work();
    if (!worker.participant.safe()) threads.world.EnterSafe(worker.participant);
  };
  return Explore(threads, {fault}, {[&] { threads.StopAll(nullptr); }, poller});
}

TEST(StopTheWorld, FailsWithoutWaitForRelease) {
  EXPECT_TRUE(Passes(ExplorePollAndStop()));
  EXPECT_TRUE(
      FailsWith(kRanWhileStopped, ExplorePollAndStop(OverrideLoad("::WaitForRelease", acquire))));
}

TEST(StopTheWorld, WaitsForBothThreads) {
  Threads threads(2);
  const auto finish = [&](Worker& self) {
    return [&threads, &self] {
      self.Work();
      threads.world.EnterSafe(self.participant);
    };
  };
  EXPECT_TRUE(Passes(Explore(
      threads, {},
      {[&] { threads.StopAll(nullptr); }, finish(threads.workers[0]), finish(threads.workers[1])},
      [&] { threads.RequireNoPendingStop(); })));
}

TEST(StopTheWorld, CanceledStopDoesNotAffectNextStop) {
  Threads threads(1);
  const auto stopper = [&] {
    threads.StopAll(nullptr, /*deadline=*/0);
    threads.StopAll(nullptr);
  };
  EXPECT_TRUE(Passes(Explore(threads, {.max_expiring_deadline = 0},
                             {stopper, [&] { threads.RunWorker(threads.workers[0]); }},
                             [&] { threads.RequireNoPendingStop(); })));
}

ExploreResult ExploreConcurrentStoppers(Fault fault = {}) {
  Threads threads(2);
  const auto stop_other = [&](Worker& self) {
    return [&threads, &self] {
      threads.StopAll(&self.participant);
      self.Work();
      threads.world.EnterSafe(self.participant);
    };
  };
  return Explore(threads, {fault}, {stop_other(threads.workers[0]), stop_other(threads.workers[1])},
                 [&] { threads.RequireNoPendingStop(); });
}

TEST(StopTheWorld, SerializesStoppers) { EXPECT_TRUE(Passes(ExploreConcurrentStoppers())); }

TEST(StopTheWorld, FailsWithoutEndTurnTicketLoad) {
  // The load returns 1, as if no other stopper had taken a ticket.
  EXPECT_TRUE(
      FailsWith(kDeadlock, ExploreConcurrentStoppers(OverrideLoad("::EndTurn", seq_cst, 1))));
}

TEST(StopTheWorld, StopsThreadThatJoinsAndLeaves) {
  Threads threads(0);
  const auto joiner = [&] {
    Worker& self = threads.workers[0];
    threads.world.Join(self.participant);
    threads.world.LeaveSafe(self.participant);
    self.Work();
    threads.world.EnterSafe(self.participant);
    threads.world.Leave(self.participant);
  };
  EXPECT_TRUE(Passes(Explore(threads, {}, {[&] { threads.StopAll(nullptr); }, joiner},
                             [&] { threads.RequireNoPendingStop(); })));
}

TEST(StopTheWorld, HandshakeSuspendsThreadDuringVisit) {
  Threads threads(1);
  Worker& worker = threads.workers[0];
  const auto visitor = [&] {
    threads.world.BeginTurn(nullptr);
    const Participant* straggler = threads.world.Handshake(
        nullptr, kNever, [&](Participant& /*worker*/) { threads.RequireNotWorking(worker); });
    Require(straggler == nullptr, "a stop without a deadline timed out");
    threads.world.EndTurn();
  };
  const auto leaver = [&] {
    threads.RunWorker(worker);
    threads.world.Leave(worker.participant);
  };
  EXPECT_TRUE(
      Passes(Explore(threads, {}, {visitor, leaver}, [&] { threads.RequireNoPendingStop(); })));
}

}  // namespace
}  // namespace weft::verify
