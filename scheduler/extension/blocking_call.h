// ScopedBlockingCall, which tells the scheduler that the calling thread may block.

#ifndef WEFT_SCHEDULER_EXTENSION_BLOCKING_CALL_H_
#define WEFT_SCHEDULER_EXTENSION_BLOCKING_CALL_H_

#include "weft/scheduler/internal/core/blocking_call.h"  // IWYU pragma: export

#endif  // WEFT_SCHEDULER_EXTENSION_BLOCKING_CALL_H_
