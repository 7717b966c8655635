#ifndef WEFT_STACK_POOLED_ALLOCATOR_H_
#define WEFT_STACK_POOLED_ALLOCATOR_H_

#include <memory>

#include "weft/stack/allocator.h"

namespace weft {

// Returns the default allocator. It rounds a limit up by less than a quarter, allocates stacks of
// that size from large mappings, and keeps freed stacks for reuse. A free stack releases all pages
// except its top page at the next Trim, and that page at the following one. It needs arming on
// kernels before Linux 6.13.
std::unique_ptr<StackAllocator> MakePooledStackAllocator();

}  // namespace weft

#endif  // WEFT_STACK_POOLED_ALLOCATOR_H_
