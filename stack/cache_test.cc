#include "weft/stack/cache.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "gtest/gtest.h"
#include "weft/stack/testing/fiber.h"
#include "weft/stack/testing/stack_test.h"

namespace weft::stack_testing {
namespace {

class Cache : public StackTest {
 protected:
  std::size_t CountStacksInUse() { return allocator_->Measure().stacks_in_use; }
};

TEST_F(Cache, StartsSmallAndFlushesWhenDestroyed) {
  {
    StackCache cache(*allocator_, kLimit);
    cache.Put(cache.Take());
    EXPECT_EQ(CountStacksInUse(), 1U);
  }
  EXPECT_EQ(CountStacksInUse(), 0U);
}

TEST_F(Cache, IsBoundedAndKeepsMostRecentStack) {
  for (const std::size_t limit : {kLimit, std::size_t{64} << 20}) {
    StackCache cache(*allocator_, limit);
    std::vector<Stack> stacks(150);
    for (Stack& stack : stacks) stack = cache.Take();
    for (const Stack& stack : stacks) {
      ASSERT_GE(stack.size, limit);
      cache.Put(stack);
      ASSERT_EQ(cache.Take().top, stack.top);
      cache.Put(stack);
    }
    EXPECT_LE(CountStacksInUse(), limit == kLimit ? 64U : 2U);
  }
}

TEST_F(Cache, ReportsAllocationFailure) {
  StackCache cache(*allocator_, kMaxStackLimit + 1);
  EXPECT_FALSE(cache.Take());
  EXPECT_EQ(errno, EINVAL);
}

// Under AddressSanitizer, this fails unless the red zones of the abandoned frames are unpoisoned.
TEST_F(Cache, RecycledStackIsFullyWritable) {
  StackCache cache(*allocator_, kLimit);
  const Stack first = cache.Take();
  Fiber(first, [](Fiber& self) {
    char buffer[100] = {};
    internal::DoNotOptimize(buffer);
    self.Suspend();
  }).Resume();
  cache.Put(first);
  const Stack second = cache.Take();
  ASSERT_EQ(second.top, first.top);
  std::fill(second.bottom(), second.top, std::byte{1});
}

}  // namespace
}  // namespace weft::stack_testing
