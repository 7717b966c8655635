#ifndef WEFT_SCHEDULER_POLICY_WORK_STEALING_H_
#define WEFT_SCHEDULER_POLICY_WORK_STEALING_H_

#include <cstdint>

#include "weft/scheduler/policy/fifo.h"

namespace weft {

// The default: Go's queues for each level, with depth-first recursion.
struct WorkStealingPolicy {
  static constexpr const char* kName = "work_stealing";
  static constexpr std::uint32_t kLocalCapacity = 256;
  static constexpr bool kRunNext = true;
  static constexpr std::uint32_t kProcsPerShard = 4;
  static constexpr bool kUsesLevels = true;
  static constexpr bool kRunsNewestChildFirst = true;
  using Local = RingQueue<kLocalCapacity>;
  using Shared = UnboundedQueue;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_POLICY_WORK_STEALING_H_
