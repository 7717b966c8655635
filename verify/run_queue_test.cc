#include <atomic>

#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/verify/assertions.h"
#include "weft/verify/modeled_queues.h"

namespace weft::verify {
namespace {

// Exercises runnext, an overflow and a refill.
ExploreResult ExploreOwnerAndThief(BiasState bias, Fault fault = {}) {
  Queues queues(bias);
  LocalQueue& owner_queue = queues.owner.queue;
  const auto owner = [&] {
    owner_queue.PushNext(queues.goroutines[2]);
    owner_queue.PushNext(queues.goroutines[3]);
    queues.RecordRun(owner_queue.Pop());
    queues.RecordRun(owner_queue.Pop());
    owner_queue.PrepareToRun(kDefaultLevel, /*now=*/0);
    queues.RecordRun(owner_queue.PopFront());
  };
  const auto thief = [&] {
    queues.Steal(queues.first_thief);
    queues.Steal(queues.first_thief);
  };
  return Explore(queues, {fault}, {owner, thief}, [&] { queues.RequireEachRanOnce(4); });
}

TEST(RunQueue, EachGoroutineRunsOnce) {
  EXPECT_TRUE(Passes(ExploreOwnerAndThief(BiasState::kNone)));
  EXPECT_TRUE(Passes(ExploreOwnerAndThief(BiasState::kOneBelowThreshold)));
  EXPECT_TRUE(Passes(ExploreOwnerAndThief(BiasState::kBiased)));
}

TEST(RunQueue, RevokeBiasFailsWithoutHeavyFence) {
  EXPECT_TRUE(FailsWith(kLostOrDuplicated, ExploreOwnerAndThief(BiasState::kOneBelowThreshold,
                                                                DropFence("::RevokeBias"))));
  EXPECT_TRUE(FailsWith(kLostOrDuplicated,
                        ExploreOwnerAndThief(BiasState::kBiased, DropFence("::RevokeBias"))));
}

TEST(RunQueue, RevokeBiasFailsWithoutWaitForOwner) {
  EXPECT_TRUE(
      FailsWith(kLostOrDuplicated,
                ExploreOwnerAndThief(BiasState::kBiased,
                                     OverrideLoad("::RevokeBias", std::memory_order_acquire))));
}

TEST(RunQueue, EachGoroutineRunsOnceWithTwoThieves) {
  Queues queues(BiasState::kBiased);
  EXPECT_TRUE(Passes(Explore(
      queues, {},
      {[&] { queues.RecordRun(queues.owner.queue.Pop()); },
       [&] { queues.Steal(queues.first_thief); }, [&] { queues.Steal(queues.second_thief); }},
      [&] { queues.RequireEachRanOnce(2); })));
}

// The owner is preempted for a woken goroutine and later resumes, while a thief takes from both
// levels.
TEST(RunQueue, EachGoroutineRunsOnceAcrossLevelChanges) {
  constexpr internal::Level kWokenLevel = ReplaceClass(kDefaultLevel, internal::RunClass::kWoken);
  Queues queues(BiasState::kBiased, /*queued_count=*/1);
  LocalQueue& owner_queue = queues.owner.queue;
  queues.goroutines[3].SetLevel(kWokenLevel, /*boost=*/1);
  const auto owner = [&] {
    owner_queue.PushNext(queues.goroutines[1]);
    owner_queue.PushBack(queues.goroutines[3]);
    owner_queue.PushFront(kDefaultLevel, queues.goroutines[2]);
    owner_queue.SetLevel(kWokenLevel);
    queues.RecordRun(owner_queue.PopFront());
  };
  const auto thief = [&] {
    queues.RecordRun(queues.first_thief.queue.StealFrom(owner_queue, kWokenLevel));
    queues.Steal(queues.first_thief);
  };
  EXPECT_TRUE(Passes(Explore(queues, {}, {owner, thief}, [&] { queues.RequireEachRanOnce(4); })));
}

TEST(RunQueue, SysmonRemovesWhileOwnerYields) {
  Queues queues(BiasState::kBiased);
  LocalQueue& owner_queue = queues.owner.queue;
  const auto owner = [&] {
    Goroutine* next = owner_queue.Rotate(queues.goroutines[2]);
    queues.RecordRun(next != nullptr ? next : &queues.goroutines[2]);
    queues.RecordRun(queues.shared.Pop());
  };
  const auto sysmon = [&] {
    internal::WakeList removed;
    owner_queue.RemoveIf(
        kDefaultLevel,
        [&](const Goroutine& goroutine) { return &goroutine != queues.goroutines.data(); },
        removed);
    while (auto* goroutine = removed.PopFront())
      queues.RecordRun(static_cast<Goroutine*>(goroutine));
  };
  EXPECT_TRUE(Passes(Explore(queues, {}, {owner, sysmon}, [&] { queues.RequireEachRanOnce(3); })));
}

}  // namespace
}  // namespace weft::verify
