#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/base/deny_syscalls.h"
#include "weft/base/process_limits.h"
#include "weft/stack/internal/guard_cache.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/testing/kernel.h"
#include "weft/stack/testing/stack_test.h"
#include "weft/stack/usage.h"

namespace weft::stack_testing {
namespace {

using internal::GetPageSize;
using internal::GuardCache;
using PooledAllocator = StackTest;

TEST_F(PooledAllocator, RoundsLimitUpByAtMostOneQuarter) {
  for (std::size_t limit = kMinStackLimit; limit <= kMaxStackLimit; limit += limit / 7) {
    const std::vector<Stack> stacks = Allocate(1, limit);
    EXPECT_GE(stacks[0].size, GetPaddedStackSize(limit));
    EXPECT_LE(stacks[0].size, GetPaddedStackSize(limit * 5 / 4) + (2 * GetPageSize()));
    allocator_->Free(stacks);
  }
  EXPECT_LE(Allocate(1)[0].size, GetPaddedStackSize(kLimit) + GetPageSize());
}

TEST_F(PooledAllocator, StartsWithSmallMapping) {
  Allocate(1);
  EXPECT_LE(allocator_->Measure().reserved_bytes, 2U << 20);
}

TEST_F(PooledAllocator, VariesTopOffsetsWithinFirstPage) {
  std::set<std::size_t> first_page_sizes;
  for (const Stack& stack : Allocate(100)) {
    first_page_sizes.insert((reinterpret_cast<std::uintptr_t>(stack.top - 1) % GetPageSize()) + 1);
  }
  EXPECT_GE(first_page_sizes.size(), 16U);
  EXPECT_GE(*first_page_sizes.begin(), 2560U);
}

TEST_F(PooledAllocator, PrefaultsOnlyTopPagesOfLargeBatch) {
  if (!internal::CanDenySyscalls()) GTEST_SKIP() << "the emulator has no process_vm_writev";
  std::vector<Stack> batch(40);
  // The first slabs are too small for the whole batch.
  for (int attempt = 0; allocator_->Allocate(kLimit, batch) < batch.size(); ++attempt) {
    ASSERT_LT(attempt, 100) << "no slab is large enough for the batch";
  }
  for (const Stack& stack : batch) {
    EXPECT_EQ(HighWaterMark(stack), stack.top - internal::PageFloor(stack.top - 1));
  }
}

TEST_F(PooledAllocator, TrimReleasesLowerPagesThenTopPage) {
  const std::vector<Stack> stacks = Allocate(10);
  for (const Stack& stack : stacks) std::memset(stack.bottom(), 1, stack.size);
  allocator_->Free(stacks);
  EXPECT_GE(allocator_->Measure().resident_bytes, 10 * kLimit);
  EXPECT_TRUE(allocator_->Trim());
  EXPECT_EQ(allocator_->Measure().resident_bytes, 10 * GetPageSize());

  const std::vector<Stack> reused = Allocate(1);
  EXPECT_EQ(reused[0].top[-1], std::byte{1});
  allocator_->Free(reused);
  EXPECT_TRUE(allocator_->Trim());
  EXPECT_EQ(allocator_->Measure().resident_bytes, GetPageSize());
  EXPECT_FALSE(allocator_->Trim());
  EXPECT_EQ(allocator_->Measure().reserved_bytes, 0U);
}

TEST_F(PooledAllocator, ReleasesPageTablesAroundStacksInUse) {
  const std::size_t before = ReadProcStatusBytes("VmPTE");
  const std::vector<Stack> stacks = Allocate(5000);
  for (const Stack& stack : stacks) stack.top[-1] = std::byte{1};
  const std::size_t peak = ReadProcStatusBytes("VmPTE") - before;
  for (std::span remaining = stacks; !remaining.empty(); remaining = remaining.subspan(250)) {
    allocator_->Free(remaining.subspan(1, 249));
  }
  TrimAll();
  EXPECT_LT(ReadProcStatusBytes("VmPTE"), before + (peak * 3 / 4));
}

TEST_F(PooledAllocator, IsNotLimitedByMaxMapCount) {
  const std::size_t before = CountMappings();
  const Stack running = AllocateArmed(kMinStackLimit);
  const std::vector<Stack> stacks = Allocate(40'000, kMinStackLimit);
  const auto arm_each = [this](std::span<const Stack> range) {
    for (const Stack& stack : range) {
      allocator_->Arm(stack);
      ASSERT_FALSE(IsReadable(stack.bottom() - 1));
      allocator_->Disarm(stack);
    }
  };
  {
    // The ranges overlap, so each thread arms stacks that the other is arming or evicting.
    const std::jthread other(arm_each, std::span(stacks).subspan(15'000));
    arm_each(std::span(stacks).first(25'000));
  }
  EXPECT_FALSE(IsReadable(running.bottom() - 1));
  EXPECT_LT(CountMappings(),
            before + 200 + (allocator_->needs_arming() ? 2 * GuardCache::kDefaultCapacity : 0));

  allocator_->Free(stacks);
  TrimAll();
  EXPECT_LT(CountMappings(), before + 50);
}

TEST_F(PooledAllocator, GuardsArmedStacksBeyondCacheCapacity) {
  const std::vector<Stack> stacks = Allocate(GuardCache::kDefaultCapacity + 20, kMinStackLimit);
  for (const Stack& stack : stacks) allocator_->Arm(stack);
  for (const Stack& stack : stacks) ASSERT_FALSE(IsReadable(stack.bottom() - 1));
}

TEST_F(PooledAllocator, LimitGuardsRemovesOnlyGuardsOfDisarmedStacks) {
  if (!allocator_->needs_arming()) GTEST_SKIP() << "guard regions are never removed";
  const std::vector<Stack> stacks = Allocate(1000, kMinStackLimit);
  for (const Stack& stack : stacks) allocator_->Arm(stack);
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    if (i % 10 != 0) allocator_->Disarm(stacks[i]);
  }
  allocator_->LimitGuards(0);
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    ASSERT_EQ(IsReadable(stacks[i].bottom() - 1), i % 10 != 0) << "stack " << i;
  }
}

TEST_F(PooledAllocator, GuardsStacksInLockedMemory) {
  const Stack first = Allocate(1)[0];
  std::byte* const next_two =
      first.bottom() - (2 * (GetPaddedStackSize(kLimit) + kStackGuardSize + GetPageSize()));
  if (mlock2(next_two, first.bottom() - kStackGuardSize - next_two, MLOCK_ONFAULT) != 0) {
    GTEST_SKIP() << "mlock2 is not permitted";
  }
  const Stack second = Allocate(1)[0];
  allocator_->Arm(second);
  EXPECT_FALSE(IsReadable(second.bottom() - 1));
  EXPECT_TRUE(internal::IsMemoryLocked(second.bottom(), GetPageSize()));
  allocator_->Disarm(second);
}

}  // namespace
}  // namespace weft::stack_testing
