#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_TRIM_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_TRIM_H_

#include "weft/base/clock.h"

namespace weft::internal {

// A periodic task of the scavenger. It returns to the system the memory of free stacks, free
// records and empty run queues.
bool TrimFreeMemory(Nanos now);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_TRIM_H_
