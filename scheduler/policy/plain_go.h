#ifndef WEFT_SCHEDULER_POLICY_PLAIN_GO_H_
#define WEFT_SCHEDULER_POLICY_PLAIN_GO_H_

#include <cstdint>

#include "weft/scheduler/policy/fifo.h"

namespace weft {

// The order of Go's scheduler, without weft's additions: runnext, then the processor's ring, with
// one goroutine from the shared queue after every 61. It is a baseline for experiments.
struct PlainGoPolicy {
  static constexpr const char* kName = "plain_go";
  static constexpr std::uint32_t kLocalCapacity = 256;
  static constexpr bool kRunNext = true;
  static constexpr std::uint32_t kSharedPopInterval = 61;
  static constexpr bool kWakeupsPreempt = false;
  static constexpr bool kYieldsToShared = true;
  using Local = RingQueue<kLocalCapacity>;
  using Shared = UnboundedQueue;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_POLICY_PLAIN_GO_H_
