// Connects a network poller to the scheduler.

#ifndef WEFT_SCHEDULER_EXTENSION_IO_SOURCE_H_
#define WEFT_SCHEDULER_EXTENSION_IO_SOURCE_H_

#include "weft/scheduler/internal/state/io_source.h"  // IWYU pragma: export

namespace weft::internal {

// Installs the process's one IoSource, which must never be destroyed. Call it inside the runtime.
// The child of a fork must not share its parent's source, and passes null.
void SetIoSource(IoSource* source);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_IO_SOURCE_H_
