// The steal protocol of fork-join: a parent takes back its newest child or lazy task, while other
// threads take the oldest.

#include "weft/scheduler/internal/run_queue/spawn_stack.h"

#include <array>
#include <atomic>
#include <cstddef>

#include "weft/base/arena.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/task/lazy_task.h"
#include "weft/verify/assertions.h"
#include "weft/verify/modeled_queues.h"

namespace weft::verify {
namespace {

using internal::SpawnEntry;

constexpr const char* kUsedAfterWithdrawal = "a withdrawn task became a goroutine";

// The entries of the SpawnStacks must be in the explored state, so RemapPages returns an element of
// this array. A scenario pushes too few entries to reach the end of one.
struct SpawnStackMemory {
  std::array<std::array<SpawnEntry, 4>, 3> arrays{};
  std::size_t used_count = 0;
};

SpawnStackMemory* spawn_stack_memory = nullptr;

struct ModeledTask : internal::LazyTask {
  Goroutine* goroutine;
  bool is_withdrawn = false;  // Its frame may have been reused.
};

struct ForkJoinQueues : Queues {
  explicit ForkJoinQueues(BiasState bias) : Queues(bias, /*queued_count=*/0) {
    spawn_stack_memory = &memory;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      tasks[i].goroutine = &goroutines[i];
      tasks[i].create_goroutine = [](internal::LazyTask& erased) -> Goroutine& {
        const auto& task = static_cast<ModeledTask&>(erased);
        Require(!task.is_withdrawn, kUsedAfterWithdrawal);
        return *task.goroutine;
      };
    }
  }

  // As PushAndAnnounceChild does.
  void Push(SpawnEntry child) {
    if (!owner.queue.PushChildIfBiased(owner.bias, child)) owner.queue.PushChild(owner.bias, child);
  }

  // These four make the calls of StartGoroutine, TakeChildToCall, OfferTask and TryWithdrawTask.
  void Spawn(int index, bool starts_in_order) {
    Push({goroutines[index], /*join_key=*/this, starts_in_order});
  }
  bool TryCallChild() {
    const Goroutine* child = nullptr;
    const bool is_popped = owner.queue.PopChildIf(owner.bias, this, [&](SpawnEntry entry) {
      child = &entry.goroutine();
      return true;
    });
    if (is_popped) RecordRun(child);
    return is_popped;
  }
  void Offer(int index) { Push(SpawnEntry(tasks[index])); }
  void TryWithdraw(int index) {
    ModeledTask& task = tasks[index];
    if (owner.queue.PopChildIf(owner.bias, &task, [](SpawnEntry /*entry*/) { return true; })) {
      task.is_withdrawn = true;
      RecordRun(task.goroutine);
    }
  }

  SpawnStackMemory memory;
  std::array<ModeledTask, 3> tasks{};
};

// The thief takes one or two of three siblings.
ExploreResult ExploreJoinerAndThief(BiasState bias, bool starts_in_order, Fault fault = {}) {
  ForkJoinQueues queues(bias);
  const auto joiner = [&] {
    for (int index = 0; index < 3; ++index) queues.Spawn(index, starts_in_order);
    while (queues.TryCallChild()) {
    }
  };
  const auto thief = [&] { queues.Steal(queues.first_thief); };
  return Explore(queues, {fault}, {joiner, thief}, [&] { queues.RequireEachRanOnce(3); });
}

TEST(SpawnStack, EachChildIsCalledOrStolenOnce) {
  EXPECT_TRUE(
      Passes(ExploreJoinerAndThief(BiasState::kOneBelowThreshold, /*starts_in_order=*/true)));
  EXPECT_TRUE(Passes(ExploreJoinerAndThief(BiasState::kBiased, /*starts_in_order=*/false)));
}

TEST(SpawnStack, CallingAChildFailsWithoutHeavyFence) {
  EXPECT_TRUE(FailsWith(kLostOrDuplicated,
                        ExploreJoinerAndThief(BiasState::kBiased, /*starts_in_order=*/false,
                                              DropFence("::RevokeBias"))));
}

// The calls of a nested ParallelInvoke. The last task reuses a slot.
ExploreResult ExploreLazyTasksAndThief(BiasState bias, Fault fault = {}) {
  ForkJoinQueues queues(bias);
  const auto parent = [&] {
    queues.Offer(0);
    queues.Offer(1);
    queues.TryWithdraw(1);
    queues.Offer(2);
    queues.TryWithdraw(2);
    queues.TryWithdraw(0);
  };
  const auto thief = [&] {
    queues.Steal(queues.first_thief);
    queues.Steal(queues.first_thief);
  };
  return Explore(queues, {fault}, {parent, thief}, [&] { queues.RequireEachRanOnce(3); });
}

TEST(SpawnStack, EachLazyTaskIsWithdrawnOrStolenOnce) {
  EXPECT_TRUE(Passes(ExploreLazyTasksAndThief(BiasState::kOneBelowThreshold)));
  EXPECT_TRUE(Passes(ExploreLazyTasksAndThief(BiasState::kBiased)));
}

TEST(SpawnStack, WithdrawingFailsWithoutHeavyFenceOrWaitForOwner) {
  for (const Fault& fault :
       {DropFence("::RevokeBias"), OverrideLoad("::RevokeBias", std::memory_order_acquire)}) {
    const ExploreResult result = ExploreLazyTasksAndThief(BiasState::kBiased, fault);
    EXPECT_TRUE(result.failure == kLostOrDuplicated || result.failure == kUsedAfterWithdrawal)
        << result.failure;
  }
}

// The parent is preempted with a task suspended, and then withdraws it, which leaves the floor
// above the top. A goroutine that the parent has not joined covers the next task.
TEST(SpawnStack, SuspendedAndCoveredTasksRunOnceDuringADrain) {
  ForkJoinQueues queues(BiasState::kBiased);
  LocalQueue& owner_queue = queues.owner.queue;
  const auto parent = [&] {
    queues.Offer(0);
    owner_queue.EndSlice();
    queues.TryWithdraw(0);
    queues.Offer(1);
    queues.Spawn(2, /*starts_in_order=*/false);
    queues.TryWithdraw(1);
    queues.RecordRun(owner_queue.Pop());
  };
  const auto drain = [&] { owner_queue.Drain(nullptr); };
  EXPECT_TRUE(Passes(Explore(queues, {}, {parent, drain}, [&] { queues.RequireEachRanOnce(3); })));
}

}  // namespace
}  // namespace weft::verify

namespace weft::internal {

// These replace the definitions in base/arena.cc.
void* RemapPages(void* pages, std::size_t /*old_bytes*/, std::size_t /*new_bytes*/) {
  verify::Require(pages == nullptr, "a SpawnStack was resized");
  verify::SpawnStackMemory& memory = *verify::spawn_stack_memory;
  return memory.arrays.at(memory.used_count++).data();
}

void UnmapPages(void* /*pages*/, std::size_t /*bytes*/) {}

}  // namespace weft::internal
