#ifndef WEFT_SCHEDULER_INTERNAL_TASK_JOIN_BLOCK_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_JOIN_BLOCK_H_

#include <cstddef>

#include "weft/base/platform.h"

namespace weft::internal {

// Raw storage for what a goroutine shares with its joiner, such as a result.
struct alignas(kCacheLineSize) JoinBlock {
  JoinBlock() {}  // NOLINT(modernize-use-equals-default): the bytes stay uninitialized

  void PrefetchForReuse() const {}

  std::byte bytes[2 * kCacheLineSize];
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_JOIN_BLOCK_H_
