#ifndef WEFT_DEBUG_INTERNAL_PARKED_DUMP_H_
#define WEFT_DEBUG_INTERNAL_PARKED_DUMP_H_

#include <span>
#include <string>

#include "weft/scheduler/extension/current.h"

namespace weft::internal {

// Like DumpGoroutines, but dumps only `goroutines` and does not stop the world. None of them may
// run during the call. Call it outside the runtime.
std::string DumpParkedGoroutines(std::span<Goroutine* const> goroutines);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PARKED_DUMP_H_
