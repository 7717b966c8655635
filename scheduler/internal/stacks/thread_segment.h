#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_SEGMENT_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_SEGMENT_H_

#include "weft/scheduler/internal/task/cold_data.h"

namespace weft::internal {

// The innermost stack segment of a plain thread, or null. ThreadStacks sets it, and the fault
// handler reads it.
[[gnu::tls_model(
    "initial-exec")]] extern constinit thread_local const LinkedSegment* thread_segment;

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_THREAD_SEGMENT_H_
