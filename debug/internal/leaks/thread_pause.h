#ifndef WEFT_DEBUG_INTERNAL_LEAKS_THREAD_PAUSE_H_
#define WEFT_DEBUG_INTERNAL_LEAKS_THREAD_PAUSE_H_

#include <sys/types.h>

#include "weft/base/clock.h"
#include "weft/debug/internal/id_map.h"

namespace weft::internal {

// Keeps the threads that a world stop does not affect inside a signal handler, until the
// destructor. Their registers are then in memory, and they change nothing. They may hold any lock.
//
// The caller must hold the StopTheWorldLock, so that only one of these exists.
class ScopedThreadPause {
 public:
  ScopedThreadPause() = default;
  ScopedThreadPause(const ScopedThreadPause&) = delete;
  ScopedThreadPause& operator=(const ScopedThreadPause&) = delete;
  ~ScopedThreadPause();

  // Pauses every thread but the caller and the runtime's own. On failure, straggler_id() is a
  // thread that did not pause within `timeout`, or else it is 0 and errno is set.
  bool PauseAll(Nanos timeout);
  pid_t straggler_id() const { return straggler_id_; }

 private:
  IdMap<bool> visited_threads_;
  pid_t straggler_id_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_LEAKS_THREAD_PAUSE_H_
