// Depending on //debug:flags defines the flags --weft_procs, --weft_stack_limit_kib,
// --weft_max_threads and --weft_time_slice.

#ifndef WEFT_DEBUG_FLAGS_H_
#define WEFT_DEBUG_FLAGS_H_

#include "weft/scheduler/options.h"

namespace weft {

// Returns `options` with the value of each flag that was set. Call it after gflags has parsed the
// command line.
Options OptionsFromFlags(Options options = {});

}  // namespace weft

#endif  // WEFT_DEBUG_FLAGS_H_
