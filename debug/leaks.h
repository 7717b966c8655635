// Finds leaked goroutines in a live process: those that wait on channels, with no deadline or
// context, when no goroutine or thread that can still run is able to reach those channels.
//
// A reported goroutine can never run again. A leak is missed if any word outside the stacks of
// leaked goroutines points to its channel or into its stack; docs/profiling.md has the details.
//
// Any goroutine or thread may call these functions. They stop the world, and pause the program's
// own threads with SIGPROF, while they read all of the process's memory. They fail if a thread does
// not stop, if /proc is unavailable, and in a build with a sanitizer.

#ifndef WEFT_DEBUG_LEAKS_H_
#define WEFT_DEBUG_LEAKS_H_

#include <string>

#include "absl/status/statusor.h"

namespace weft {

// Returns the leaked goroutines in the format of DumpGoroutines, or an empty string if there are
// none.
absl::StatusOr<std::string> DumpLeakedGoroutines();

// Returns them in the format of GetGoroutineProfile.
absl::StatusOr<std::string> GetLeakProfile();

}  // namespace weft

#endif  // WEFT_DEBUG_LEAKS_H_
