// The conformance tests for StackAllocator. Link this with a target that defines
// MakeStackAllocator.
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/test_util.h"
#include "weft/stack/allocator.h"
#include "weft/stack/testing/fiber.h"
#include "weft/stack/testing/kernel.h"
#include "weft/stack/testing/stack_test.h"

namespace weft::stack_testing {
namespace {

using internal::GetPageSize;

class StackAllocatorConformance : public StackTest {
 protected:
  void ExpectGuarded(const Stack& stack) {
    allocator_->Arm(stack);
    EXPECT_TRUE(IsReadable(stack.bottom()));
    for (std::size_t depth = 1; depth <= kStackGuardSize; depth += GetPageSize()) {
      EXPECT_FALSE(IsReadable(stack.bottom() - depth)) << depth << " bytes below the bottom";
    }
    allocator_->Disarm(stack);
  }
};

TEST_F(StackAllocatorConformance, HasName) { EXPECT_STRNE(allocator_->name(), ""); }

TEST_F(StackAllocatorConformance, StacksAreLargeEnoughAlignedAndGuarded) {
  for (const std::size_t limit :
       {std::size_t{0}, kMinStackLimit, kMinStackLimit + 1, std::size_t{100'001}, kLimit,
        (kLimit * 32) - 1, kMaxStackLimit}) {
    SCOPED_TRACE(limit);
    const std::vector<Stack> stacks = Allocate(limit <= kLimit ? 40 : 2, limit);
    for (const Stack& stack : stacks) {
      EXPECT_GE(stack.size, std::max(limit, kMinStackLimit));
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(stack.top) % 16, 0U);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(stack.bottom()) % GetPageSize(), 0U);
      stack.top[-1] = *stack.bottom() = std::byte{1};
      ExpectGuarded(stack);
    }
    allocator_->Free(stacks);
  }
}

TEST_F(StackAllocatorConformance, RejectsLimitAboveMaximum) {
  Stack stack;
  for (const std::size_t limit : {kMaxStackLimit + 1, SIZE_MAX}) {
    errno = 0;
    EXPECT_EQ(allocator_->Allocate(limit, {&stack, 1}), 0U);
    EXPECT_EQ(errno, EINVAL);
  }
}

TEST_F(StackAllocatorConformance, StacksAndGuardsDoNotOverlap) {
  std::vector<Stack> stacks = Allocate(700);
  for (const Stack& stack : Allocate(700, kMinStackLimit)) stacks.push_back(stack);
  std::ranges::sort(stacks, {}, &Stack::top);
  for (std::size_t i = 1; i < stacks.size(); ++i) {
    ASSERT_LE(stacks[i - 1].top, stacks[i].bottom() - kStackGuardSize);
  }
  allocator_->Free(stacks);
}

TEST_F(StackAllocatorConformance, CodeCanUseMostOfLimit) {
  bool finished = false;
  Fiber(AllocateArmed(), [&](Fiber&) {
    ConsumeStack(kLimit * 3 / 4);
    finished = true;
  }).Resume();
  EXPECT_TRUE(finished);
}

TEST_F(StackAllocatorConformance, PreservesErrno) {
  errno = EDOM;
  const std::vector<Stack> stacks = Allocate(50);
  allocator_->Arm(stacks[0]);
  allocator_->Disarm(stacks[0]);
  allocator_->Measure();
  allocator_->Free(stacks);
  TrimAll();
  EXPECT_EQ(errno, EDOM);
}

TEST_F(StackAllocatorConformance, StatsTrackAllocationAndUse) {
  constexpr std::size_t kStackCount = 200;
  constexpr std::size_t kDepth = 64 << 10;
  const std::vector<Stack> stacks = Allocate(kStackCount);
  EXPECT_LE(allocator_->Measure().resident_bytes, kStackCount * GetPageSize());
  for (const Stack& stack : stacks) std::memset(stack.top - kDepth, 1, kDepth);

  StackStats stats = allocator_->Measure();
  EXPECT_EQ(stats.stacks_in_use, kStackCount);
  EXPECT_GE(stats.reserved_bytes, kStackCount * (kLimit + kStackGuardSize));
  EXPECT_GE(stats.resident_bytes, kStackCount * kDepth);
  EXPECT_LE(stats.resident_bytes, kStackCount * (kDepth + GetPageSize()));

  allocator_->Free(stacks);
  TrimAll();
  stats = allocator_->Measure();
  EXPECT_EQ(stats.stacks_in_use, 0U);
  EXPECT_EQ(stats.resident_bytes, 0U);
}

TEST_F(StackAllocatorConformance, TrimPreservesStacksInUseAndGuards) {
  std::vector<Stack> in_use;
  std::size_t index = 0;
  for (const Stack& stack : Allocate(400)) {
    ExpectGuarded(stack);
    stack.top[-1] = *stack.bottom() = std::byte{7};
    ++index;
    // Leaves short gaps between the stacks in use at first, and long gaps later.
    if (index % (index < 100 ? 3 : 70) == 0) {
      in_use.push_back(stack);
    } else {
      allocator_->Free({&stack, 1});
    }
  }
  TrimAll();
  for (const Stack& stack : in_use) {
    EXPECT_EQ(stack.top[-1] & *stack.bottom(), std::byte{7});
    ExpectGuarded(stack);
  }
  for (const Stack& stack : Allocate(400)) ExpectGuarded(stack);
}

TEST_F(StackAllocatorConformance, IsThreadSafeDuringTrim) {
  const internal::ScopedTimeout timeout;
  std::atomic<bool> done = false;
  std::thread trimmer([&] {
    while (!done) {
      allocator_->Trim();
      allocator_->Measure();
    }
  });
  std::vector<std::jthread> threads;
  for (const std::byte pattern : {std::byte{1}, std::byte{2}, std::byte{3}}) {
    threads.emplace_back([this, pattern] {
      for (int round = 0; round < 100; ++round) {
        const std::vector<Stack> stacks = Allocate(1 + (round % 40));
        for (const Stack& stack : stacks) {
          allocator_->Arm(stack);
          stack.top[-1] = *stack.bottom() = pattern;
        }
        for (const Stack& stack : stacks) {
          EXPECT_FALSE(IsReadable(stack.bottom() - 1));
          EXPECT_TRUE(stack.top[-1] == pattern && *stack.bottom() == pattern);
          allocator_->Disarm(stack);
        }
        allocator_->Free(stacks);
      }
    });
  }
  threads.clear();
  done = true;
  trimmer.join();
  EXPECT_EQ(allocator_->Measure().stacks_in_use, 0U);
}

TEST_F(StackAllocatorConformance, RecoversFromAddressSpaceExhaustion) {
  const auto exhaust = [this] {
    constexpr std::size_t kAvailableBytes = 64 << 20;
    std::vector<Stack> stacks;
    stacks.reserve(kAvailableBytes / kLimit);
    if (!LimitAddressSpace(kAvailableBytes)) std::_Exit(0);
    errno = 0;
    for (Stack stack; allocator_->Allocate(kLimit, {&stack, 1}) == 1;) stacks.push_back(stack);
    WEFT_CHECK(errno == ENOMEM);
    WEFT_CHECK(stacks.size() > kAvailableBytes / (4 * kLimit));
    allocator_->Free(stacks);
    Allocate(1, kAvailableBytes / 2);
    std::_Exit(0);
  };
  EXPECT_EXIT(exhaust(), testing::ExitedWithCode(0), "");
}

TEST_F(StackAllocatorConformance, DestructionUnmapsEverything) {
  Stack stack;
  ASSERT_EQ(MakeStackAllocator()->Allocate(kLimit, {&stack, 1}), 1U);
  EXPECT_FALSE(IsReadable(stack.top - 1));
}

}  // namespace
}  // namespace weft::stack_testing
