// Detects waits inside a callback from a foreign shared object.
//
// A library may keep thread-local state or hold a thread-owned lock around a callback, so a
// goroutine that waits there must keep its thread, like a cgo callback in Go. An object is
// *foreign* unless it contains weft, refers to weft's symbols, or is the C++ runtime.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_FOREIGN_FRAMES_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_FOREIGN_FRAMES_H_

#include <array>
#include <cstddef>

#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// Sets kForeignCallbacks if a foreign object is loaded that is not part of the system's runtime.
// The wrappers handle libc's callbacks, and set it when the program loads another object. Call this
// outside the runtime, before any ForeignFrameDetector is used.
void ScanLoadedObjects();

// One thread's cache of classified objects. It takes no lock and does not allocate.
class ForeignFrameDetector {
 public:
  // Follows the frame pointers of `self`, the calling goroutine, and returns whether a return
  // address is in a foreign object. The walk ends at an AllowMigration scope, or where the chain is
  // broken.
  bool HasForeignFrame(const Goroutine& self);

 private:
  struct CachedObject {
    const void* link_map = nullptr;
    const void* begin = nullptr;
    const void* end = nullptr;
    bool is_foreign = false;
  };

  bool IsForeignAddress(void* address);

  std::array<CachedObject, 4> cache_{};
  std::size_t next_index_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_FOREIGN_FRAMES_H_
