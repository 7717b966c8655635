#ifndef WEFT_SCHEDULER_INTERNAL_TASK_COLD_DATA_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_COLD_DATA_H_

#include <array>
#include <cstddef>
#include <string>

#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/local_values.h"
#include "weft/stack/segment.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// A stack segment that WithStack has added to a goroutine or a plain thread.
struct LinkedSegment : StackSegment {
  const LinkedSegment* outer = nullptr;  // Null if the caller is on its original stack.
  std::size_t limit = 0;                 // The limit that `stack` was allocated with.
};

// The state that few goroutines have. It is allocated on first use.
struct GoroutineColdData {
  // Constant once the goroutine has started.
  std::string name;
  std::size_t stack_limit = 0;  // 0 stands for Options::stack_limit.
  bool pin_thread = false;

  // A thread that has suspended the goroutine may also use these.
  const LinkedSegment* segment = nullptr;  // The innermost. Changed only inside the runtime.
  std::size_t peak_stack_bytes = 0;        // As of the last time that the stack was shrunk.

  // Used only by the goroutine.
  const void* migration_frame = nullptr;  // The frame of the innermost AllowMigration scope.
  bool stack_bounds_exposed = false;      // pthread_getattr_np has reported its stack.
  LocalValues locals;
};

// The goroutine itself, or a thread that has suspended it, may call these.

// Returns an empty string if the goroutine has no name.
inline const char* GetName(const Goroutine& goroutine) {
  return goroutine.cold_data == nullptr ? "" : goroutine.cold_data->name.c_str();
}

// Returns null if the goroutine is on its original stack.
inline const LinkedSegment* GetInnermostSegment(const Goroutine& goroutine) {
  return goroutine.cold_data == nullptr ? nullptr : goroutine.cold_data->segment;
}

inline const Stack& GetInnermostStack(const Goroutine& goroutine) {
  const LinkedSegment* segment = GetInnermostSegment(goroutine);
  return segment == nullptr ? goroutine.stack : segment->stack;
}

// Returns `goroutine 7` or `goroutine 7 "name"`. It is async-signal-safe.
std::array<char, 512> DescribeGoroutine(const Goroutine& goroutine);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_COLD_DATA_H_
