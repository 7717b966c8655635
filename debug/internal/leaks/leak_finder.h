#ifndef WEFT_DEBUG_INTERNAL_LEAKS_LEAK_FINDER_H_
#define WEFT_DEBUG_INTERNAL_LEAKS_LEAK_FINDER_H_

#include "absl/status/status.h"
#include "weft/debug/internal/goroutine_snapshot.h"

namespace weft::internal {

// Adds the leaked goroutines to `snapshot`. The caller's registers, and all of its variables that
// matter, must be on its stack above `stack_pointer`.
absl::Status AddLeakedGoroutines(GoroutineSnapshot& snapshot, const void* stack_pointer);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_LEAKS_LEAK_FINDER_H_
