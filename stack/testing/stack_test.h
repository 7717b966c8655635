#ifndef WEFT_STACK_TESTING_STACK_TEST_H_
#define WEFT_STACK_TESTING_STACK_TEST_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/fatal.h"
#include "weft/stack/allocator.h"

namespace weft::stack_testing {

// A fixture with an instance of the allocator that the test links.
class StackTest : public testing::Test {
 protected:
  static constexpr std::size_t kLimit = 256 << 10;

  std::vector<Stack> Allocate(std::size_t count, std::size_t limit = kLimit) {
    std::vector<Stack> stacks(count);
    for (std::span<Stack> remaining = stacks; !remaining.empty();) {
      const std::size_t allocated_count = allocator_->Allocate(limit, remaining);
      WEFT_CHECK(allocated_count != 0 && allocated_count <= remaining.size());
      remaining = remaining.subspan(allocated_count);
    }
    return stacks;
  }

  Stack AllocateArmed(std::size_t limit = kLimit) {
    const Stack stack = Allocate(1, limit).front();
    allocator_->Arm(stack);
    return stack;
  }

  void TrimAll() {
    for (int call_count = 1; allocator_->Trim(); ++call_count) {
      ASSERT_LT(call_count, 100) << "Trim keeps returning true";
    }
  }

  const std::unique_ptr<StackAllocator> allocator_ = MakeStackAllocator();
};

}  // namespace weft::stack_testing

#endif  // WEFT_STACK_TESTING_STACK_TEST_H_
