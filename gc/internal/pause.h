// The collector's stop-the-world pauses.

#ifndef WEFT_GC_INTERNAL_PAUSE_H_
#define WEFT_GC_INTERNAL_PAUSE_H_

#include <optional>

#include "weft/base/clock.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal::heap {

struct Heap;

// Stops the world for a scope, and prevents plain threads from entering a ScopedAllocationCache.
// Plain threads can still copy pointers meanwhile.
class ScopedPause {
 public:
  explicit ScopedPause(Heap& heap);
  ScopedPause(const ScopedPause&) = delete;
  ScopedPause& operator=(const ScopedPause&) = delete;
  ~ScopedPause();

  // False if a goroutine did not stop in time, in which case the world is running.
  bool world_stopped() const { return world_stopped_; }
  StopTheWorldLock& lock() { return *lock_; }

  void FlushAllocationCaches();

 private:
  Heap& heap_;
  std::optional<StopTheWorldLock> lock_;
  Nanos start_time_;
  bool world_stopped_;
};

// Returns whether the caller may yield, sleep and stop the world.
inline bool CanWait() { return !HoldsStopTheWorldLock(); }

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_PAUSE_H_
