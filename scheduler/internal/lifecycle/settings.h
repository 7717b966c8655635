// Validates options and fills in their defaults.

#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SETTINGS_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SETTINGS_H_

#include <cstddef>

#include "weft/scheduler/options.h"

namespace weft::internal {

// Replaces a `procs` of 0 with WEFT_MAXPROCS, if that is set. A value out of range is a fatal
// error.
Options ResolveOptions(Options options);

// Reports a fatal error that names `option_name` if `limit` is out of range.
void CheckStackLimit(const char* option_name, std::size_t limit);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_SETTINGS_H_
