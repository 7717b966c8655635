#ifndef WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEBUGGER_LAYOUT_H_
#define WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEBUGGER_LAYOUT_H_

#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

// Fills the symbol `weft_gdb_layout` with the addresses and offsets that debug/weft_gdb.py needs,
// so that the script works without debug information.
void PublishDebuggerLayout(const Scheduler& scheduler);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_LIFECYCLE_DEBUGGER_LAYOUT_H_
