#include "weft/scheduler/internal/run_queue/local_queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft::internal {
namespace {

constexpr Level kWokenLevel = ReplaceClass(kDefaultLevel, RunClass::kWoken);

// These tests hold under every policy. A goroutine's `id` counts its runs.
class RunQueueTest : public testing::Test {
 protected:
  // Returns the next goroutine of the most urgent level in `queue` and the global queue.
  Goroutine* Select(LocalQueue& queue) {
    while (const LevelMask levels = queue.GetLevels() | global_.GetLevels()) {
      queue.PrepareToRun(GetMostUrgent(levels), now_);
      if (Goroutine* goroutine = queue.PopFront()) return goroutine;
    }
    return nullptr;
  }

  void RunAll(LocalQueue& queue) {
    while (Goroutine* goroutine = Select(queue)) ++goroutine->id;
  }

  bool EachRanOnce() const {
    return std::ranges::all_of(goroutines_,
                               [](const Goroutine& goroutine) { return goroutine.id == 1; });
  }

  std::ptrdiff_t GetIndex(const Goroutine* goroutine) const {
    return goroutine - goroutines_.data();
  }

  void PushChild(int index, const void* join_key, bool starts_in_order = false) {
    own_.PushChild(owners_[0], {goroutines_[index], join_key, starts_in_order});
  }

  std::vector<Goroutine> goroutines_ = std::vector<Goroutine>(20'000);
  std::array<BiasOwner, 2> owners_;
  Nanos now_ = 0;
  GlobalQueue global_;
  LocalQueue own_{owners_[0], global_};
  LocalQueue other_{owners_[1], global_};
};

TEST_F(RunQueueTest, OverflowMovesToTheGlobalQueue) {
  for (Goroutine& goroutine : goroutines_) own_.PushNext(goroutine);
  EXPECT_LE(own_.size(), Policy::kLocalCapacity + 1);
  EXPECT_EQ(own_.size() + global_.size(), goroutines_.size());
  RunAll(own_);
  EXPECT_TRUE(EachRanOnce());
  EXPECT_TRUE(own_.empty() && global_.empty());
}

TEST_F(RunQueueTest, OverflowKeepsTheOrderOfArrival) {
  if (Policy::kSharedPopInterval != 0) GTEST_SKIP() << "the policy interleaves the two queues";
  for (Goroutine& goroutine : goroutines_) own_.PushBack(goroutine);
  for (const Goroutine& goroutine : goroutines_)
    ASSERT_EQ(GetIndex(Select(own_)), GetIndex(&goroutine));
}

TEST_F(RunQueueTest, ThiefTakesHalf) {
  for (std::uint32_t count = 1; count <= Policy::kLocalCapacity; ++count) {
    for (std::uint32_t i = 0; i < count; ++i) own_.PushBack(goroutines_[i]);
    ASSERT_NE(other_.StealFrom(own_, kDefaultLevel), nullptr);
    EXPECT_EQ(other_.size() + 1, std::min((count + 1) / 2, kMaxBatchSize));
    EXPECT_EQ(own_.size() + other_.size() + 1, count);
    RunAll(own_);
    RunAll(other_);
  }
  EXPECT_EQ(other_.StealFrom(own_, kDefaultLevel), nullptr);
}

TEST_F(RunQueueTest, PreemptedGoroutineResumesFirstInItsLevel) {
  own_.PushBack(goroutines_[0]);
  own_.PushFront(kDefaultLevel, goroutines_[1]);
  for (const int index : {2, 3}) {
    goroutines_[index].SetLevel(kWokenLevel);
    own_.PushBack(goroutines_[index]);
  }
  for (const int expected : {2, 3, 1, 0}) EXPECT_EQ(GetIndex(Select(own_)), expected);
}

TEST_F(RunQueueTest, OwnerTakesNewestChildAndThiefTakesOldestSiblings) {
  for (int i = 0; i < 4; ++i) PushChild(i, &owners_[0]);
  for (int i = 4; i < 9; ++i) PushChild(i, &owners_[1]);
  EXPECT_EQ(GetIndex(other_.StealFrom(own_, kDefaultLevel)), 0);
  EXPECT_EQ(GetIndex(Select(other_)), 1);
  EXPECT_TRUE(other_.empty());
  for (int expected = 8; expected >= 2; --expected) EXPECT_EQ(GetIndex(Select(own_)), expected);
}

TEST_F(RunQueueTest, OrderedChildrenFollowTheNewestInOrder) {
  for (int i = 0; i < 4; ++i) PushChild(i, this, /*starts_in_order=*/true);
  for (const int expected : {3, 0, 1, 2}) EXPECT_EQ(GetIndex(Select(own_)), expected);
}

TEST_F(RunQueueTest, SpawnStackKeepsItsOrderWhenItGrows) {
  const int count = static_cast<int>(goroutines_.size());
  for (int i = 0; i < count; ++i) {
    PushChild(i, &goroutines_[i]);
    // Steals move the bottom, so that the entries wrap around.
    if (i % 4 == 0) {
      ASSERT_EQ(GetIndex(other_.StealFrom(own_, kDefaultLevel)), i / 4);
    }
  }
  for (int expected = count - 1; expected >= count / 4; --expected)
    ASSERT_EQ(GetIndex(Select(own_)), expected);
  EXPECT_TRUE(own_.empty());
}

TEST_F(RunQueueTest, EndlessSpawningStarvesNeitherQueueNorOlderChildren) {
  own_.PushBack(goroutines_[0]);
  PushChild(1, this);
  PushChild(2, this);
  for (; now_ < kSecond; now_ += 10 * kMicrosecond) {
    Goroutine* const goroutine = Select(own_);
    ++goroutine->id;
    if (goroutine == &goroutines_[2]) PushChild(2, this);
  }
  EXPECT_EQ(goroutines_[0].id, 1U);
  EXPECT_EQ(goroutines_[1].id, 1U);
}

TEST_F(RunQueueTest, EachRunsOnceBesideAThief) {
  EnableAsymmetricFence();
  owners_[0].set_cooldown(0);
  std::atomic<bool> done = false;
  std::jthread thief([&] {
    for (; !done; std::this_thread::yield()) {
      if (Goroutine* stolen = other_.StealFrom(own_, kDefaultLevel)) ++stolen->id;
      RunAll(other_);
    }
  });
  for (int i = 0; i < std::ssize(goroutines_); ++i) {
    i % 2 == 0 ? own_.PushNext(goroutines_[i]) : PushChild(i, this, /*starts_in_order=*/i % 3 == 0);
    if (i % 7 == 0) RunAll(own_);
  }
  done = true;
  thief.join();
  RunAll(own_);
  EXPECT_TRUE(EachRanOnce());
}

class GlobalQueueTest : public RunQueueTest {
 protected:
  Goroutine* PopOne() {
    Task* task = nullptr;
    global_.Pop(kDefaultLevel, {&task, 1}, pop_count_++);
    return static_cast<Goroutine*>(task);
  }

  std::uint32_t pop_count_ = 0;
};

TEST_F(GlobalQueueTest, ShardsKeepEachThreadsOrderAcrossAResize) {
  constexpr int kThreadCount = 16;
  constexpr int kCountPerThread = 100;
  global_.SetProcs(64);
  {
    std::vector<std::jthread> threads(kThreadCount);
    for (int thread = 0; thread < kThreadCount; ++thread) {
      threads[thread] = std::jthread([this, thread] {
        for (int i = 0; i < kCountPerThread; ++i)
          global_.Push(kDefaultLevel, goroutines_[(thread * kCountPerThread) + i]);
      });
    }
  }
  global_.SetProcs(1);
  EXPECT_EQ(global_.size(), std::uint32_t{kThreadCount * kCountPerThread});
  std::array<int, kThreadCount> taken_counts{};
  while (const Goroutine* next = PopOne()) {
    EXPECT_EQ(GetIndex(next) % kCountPerThread, taken_counts[GetIndex(next) / kCountPerThread]++);
  }
  EXPECT_EQ(std::ranges::count(taken_counts, kCountPerThread), kThreadCount);
}

TEST_F(GlobalQueueTest, BusyShardStarvesNoOther) {
  constexpr int kThreadCount = 8;
  global_.SetProcs(64);
  std::vector<std::jthread> threads(kThreadCount);
  for (int i = 0; i < kThreadCount; ++i) {
    threads[i] = std::jthread([this, i] { global_.Push(kDefaultLevel, goroutines_[i]); });
  }
  threads.clear();
  for (int turn = 0; turn < 1000; ++turn) {
    global_.Push(kDefaultLevel, goroutines_[kThreadCount + turn]);
    ++PopOne()->id;
  }
  for (int i = 0; i < kThreadCount; ++i) EXPECT_EQ(goroutines_[i].id, 1U);
}

TEST_F(GlobalQueueTest, InjectionDropsAbandonedGoroutinesAndFailsWhileClosed) {
  const auto inject = [this](Goroutine& goroutine) {
    goroutine.SetStatus(Status::kIdle);
    WakeList batch;
    batch.PushBack(goroutine);
    return global_.InjectBatch(batch);
  };
  EXPECT_FALSE(inject(goroutines_[0]));
  global_.Open();
  goroutines_[1].outcome = kAbandoned;
  EXPECT_TRUE(inject(goroutines_[1]));
  EXPECT_TRUE(inject(goroutines_[2]));
  EXPECT_EQ(global_.Pop(), &goroutines_[2]);
  EXPECT_EQ(global_.Pop(), nullptr);
}

TEST(GoroutineDeathTest, IllegalStatusTransitionIsFatal) {
  if (!kDebugChecks) GTEST_SKIP() << "it is checked only in debug builds";
  Goroutine goroutine;
  EXPECT_DEATH(goroutine.SetStatus(Status::kRunning), "IsLegalTransition");
}

}  // namespace
}  // namespace weft::internal
