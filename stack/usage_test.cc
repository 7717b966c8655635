#include "weft/stack/usage.h"

#include <cstring>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/arena.h"
#include "weft/stack/testing/fiber.h"
#include "weft/stack/testing/stack_test.h"

namespace weft::stack_testing {
namespace {

using internal::GetPageSize;
using Usage = StackTest;

TEST_F(Usage, HighWaterMarkIsLowestResidentPage) {
  const Stack stack = AllocateArmed(64 << 20);
  EXPECT_EQ(HighWaterMark(stack), 0U);
  for (const std::size_t depth : {100, 100'000, 50'000'000}) {
    *(stack.top - depth) = std::byte{1};
    EXPECT_GE(HighWaterMark(stack), depth);
    EXPECT_LT(HighWaterMark(stack), depth + GetPageSize());
  }
}

TEST_F(Usage, ShrinksOnlyStacksBelowOneQuarterOfMark) {
  const std::size_t touched = 40 * GetPageSize();
  const std::vector<Stack> stacks = Allocate(90, 2 * touched);
  // The live sizes: over a quarter of the mark, under a quarter, and all of it.
  const std::size_t in_use[] = {11 * GetPageSize(), 9 * GetPageSize(), touched};
  std::vector<ShrinkRequest> requests;
  for (const Stack& stack : stacks) {
    std::memset(stack.top - touched, 1, touched);
    requests.push_back({.stack = stack, .stack_pointer = stack.top - in_use[requests.size() % 3]});
  }
  const std::size_t before = allocator_->Measure().resident_bytes;
  const std::size_t released = ShrinkStacks(requests);
  EXPECT_EQ(released, before - allocator_->Measure().resident_bytes);

  for (const ShrinkRequest& request : requests) {
    const std::size_t live = request.stack.top - request.stack_pointer;
    EXPECT_GE(request.high_water_mark, touched);
    EXPECT_EQ(HighWaterMark(request.stack) < touched, live == in_use[1]);
    if (live != touched) {
      EXPECT_EQ(*(request.stack_pointer - kRedZoneSize), std::byte{1});
    }
  }
  EXPECT_EQ(ShrinkStacks(requests), 0U);
}

TEST_F(Usage, ShrunkStackResumesAndGrowsAgain) {
  const Stack stack = AllocateArmed(4 << 20);
  int result = 0;
  Fiber fiber(stack, [&](Fiber& self) {
    volatile int local = 42;
    ConsumeStack(2 << 20);
    self.Suspend();
    ConsumeStack(2 << 20);
    result = local;
  });
  fiber.Resume();
  ShrinkRequest request{.stack = stack, .stack_pointer = fiber.saved_stack_pointer()};
  EXPECT_GE(ShrinkStacks({&request, 1}), (2U << 20) - GetPageSize());
  EXPECT_LE(HighWaterMark(stack), 2 * GetPageSize());
  fiber.Resume();
  EXPECT_EQ(result, 42);
}

}  // namespace
}  // namespace weft::stack_testing
