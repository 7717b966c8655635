#ifndef WEFT_GC_INTERNAL_VERIFY_H_
#define WEFT_GC_INTERNAL_VERIFY_H_

#include "weft/gc/internal/pause.h"

namespace weft::internal::heap {

// Rescans the roots, the stacks and the surviving objects, like Go's checkmark mode. Reports a
// fatal error if a pointer in any of them holds an unmarked object. Call it after marking has
// finished and the allocation caches have been flushed.
void VerifyMarks(Heap& heap, ScopedPause& pause);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_VERIFY_H_
