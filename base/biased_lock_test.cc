#include "weft/base/biased_lock.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/test_util.h"

namespace weft::internal {
namespace {

struct Counter {
  void Add(BiasOwner* self) {
    const BiasedLockHolder holder(lock, self);
    ++value;
  }

  BiasedLock<LockRank::kWaitQueue> lock;
  std::int64_t value = 0;
};

// In each round the owner biases a new lock, and two other threads acquire it during the owner's
// loop.
TEST(BiasedLock, ExcludesAcrossRevocations) {
  const ScopedTimeout timeout;
  EnableAsymmetricFence();
  static BiasOwner owner;
  static BiasOwner other_owner;
  owner.set_cooldown(0);
  for (int round = 0; round < 200; ++round) {
    Counter counter;
    std::int64_t owner_add_count = 0;
    for (; owner_add_count < 2 * std::int64_t{BiasedLockBase::kInitialBiasThreshold};
         ++owner_add_count) {
      counter.Add(&owner);
    }
    std::atomic<int> running_contender_count = 2;
    const auto contend = [&](BiasOwner* self) {
      for (int i = 0; i < 100; ++i) counter.Add(self);
      --running_contender_count;
    };
    const std::array contenders = {std::jthread(contend, &other_owner),
                                   std::jthread(contend, nullptr)};
    for (; running_contender_count > 0; ++owner_add_count) counter.Add(&owner);
    ASSERT_EQ(counter.value, owner_add_count + 200);
  }
}

TEST(BiasedLock, ExcludesWithTwoLocksOfOneRankHeld) {
  const ScopedTimeout timeout;
  EnableAsymmetricFence();
  static BiasOwner owner;
  Counter first;
  Counter second;
  constexpr int kRounds = 20'000;
  {
    const std::jthread other([&] {
      for (int i = 0; i < kRounds; ++i) {
        first.Add(nullptr);
        second.Add(nullptr);
      }
    });
    for (int i = 0; i < kRounds; ++i) {
      const BiasedLockHolder holder(first.lock, &owner);
      const BiasedGuard guard = second.lock.LockNested(&owner);
      ++first.value;
      ++second.value;
      guard.Unlock();
    }
  }
  EXPECT_EQ(first.value, 2 * kRounds);
  EXPECT_EQ(second.value, 2 * kRounds);
}

}  // namespace
}  // namespace weft::internal
