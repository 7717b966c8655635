#ifndef WEFT_DEBUG_INTERNAL_BEST_EFFORT_STOP_H_
#define WEFT_DEBUG_INTERNAL_BEST_EFFORT_STOP_H_

#include "weft/base/clock.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal {

// A StopTheWorldLock that also tries to stop the world, if a runtime is alive. Diagnostics must
// work when a thread does not stop, so a timeout is not an error: world_stopped() is then false.
class BestEffortWorldStop : public StopTheWorldLock {
 public:
  // How long to wait for all threads to stop, and then again to suspend them one at a time.
  static constexpr Nanos kTimeout = 500 * kMillisecond;

  explicit BestEffortWorldStop(StopMode mode) : StopTheWorldLock(mode) {
    if (runtime_alive()) StopAll(kTimeout);
  }
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_BEST_EFFORT_STOP_H_
