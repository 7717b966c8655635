#ifndef WEFT_TESTS_STACKS_STACK_TEST_UTIL_H_
#define WEFT_TESTS_STACKS_STACK_TEST_UTIL_H_

#include <cstddef>

#include "weft/scheduler/extension/inspect.h"

namespace weft {

inline constexpr std::size_t kKiB = 1 << 10;
inline constexpr std::size_t kMiB = 1 << 20;

// Call it on a goroutine.
inline bool CanPackStacks() { return internal::GetSchedulerComponents().stack_packer.available(); }

}  // namespace weft

#endif  // WEFT_TESTS_STACKS_STACK_TEST_UTIL_H_
