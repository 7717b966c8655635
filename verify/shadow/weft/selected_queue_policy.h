// Replaces the selected queue policy with the default one, at a capacity that overflows
// immediately.
#ifndef WEFT_SELECTED_QUEUE_POLICY_H_
#define WEFT_SELECTED_QUEUE_POLICY_H_

#include <cstdint>

#include "weft/scheduler/policy/fifo.h"

namespace weft {

struct SelectedQueuePolicy {
  static constexpr const char* kName = "tiny";
  static constexpr std::uint32_t kLocalCapacity = 2;
  static constexpr bool kRunNext = true;
  using Local = RingQueue<kLocalCapacity>;
  using Shared = RingQueue<8>;
};

}  // namespace weft

#endif  // WEFT_SELECTED_QUEUE_POLICY_H_
