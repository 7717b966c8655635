// The outermost frame of a goroutine, which runs its closure and then ends it. Both functions are
// entered inside the runtime, on the goroutine's stack.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_GOROUTINE_MAIN_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_GOROUTINE_MAIN_H_

#include "weft/base/platform.h"
#include "weft/stack/context.h"

namespace weft::internal {

// When a goroutine ends and the next has yet to run, that one continues on the same stack.
[[noreturn]] void GoroutineMain(ExecutionContext* context);

// For a goroutine that its waiting `parent`, a Goroutine, has entered through CallOnStack. Returns
// the parent's context, or wakes the parent and does not return.
//
// The parent's waiter is in no queue. Its `slot` is the join key, and its `index` is the number of
// children that may still run. This decrements that for each child, and runs them on one stack.
WEFT_PRESERVE_NONE ExecutionContext* CalledGoroutineMain(void* parent);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_GOROUTINE_MAIN_H_
