#ifndef WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATING_STOP_H_
#define WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATING_STOP_H_

#include <cstdint>
#include <optional>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/safepoint/allocator_probe.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"

namespace weft::internal {

// A world stop during which the caller may allocate. It lasts until Restart or the destructor.
//
// Threads stop at safepoints if they reach one soon. A thread that stays inside a system library
// is then stopped where it is. In that case, and with an allocator other than libc's, an
// AllocatorProbe checks the stop, which is repeated if a thread holds an allocator lock.
class AllocatingWorldStop {
 public:
  enum class Result : std::uint8_t { kStopped, kNoRuntime, kThreadRunning, kAllocatorLocked };

  // Tries for at least `timeout`, not counting time during which the process is suspended.
  [[nodiscard]] Result Stop(Nanos timeout);
  void Restart();

  // Valid after the result kThreadRunning.
  const Straggler& straggler() const { return straggler_; }

 private:
  Result RetryStop(Nanos timeout);
  Result TryStop(Nanos timeout, Nanos safepoint_timeout);

  std::optional<AllocatorProbe> probe_;  // Declared first, because it must outlive `lock_`.
  std::optional<StopTheWorldLock> lock_;
  Straggler straggler_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATING_STOP_H_
