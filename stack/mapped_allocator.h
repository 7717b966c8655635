#ifndef WEFT_STACK_MAPPED_ALLOCATOR_H_
#define WEFT_STACK_MAPPED_ALLOCATOR_H_

#include <memory>

#include "weft/stack/allocator.h"

namespace weft {

// Returns an allocator that maps each stack in Allocate and unmaps it in Free. It retains no free
// memory, and an access to a freed stack usually faults. It never needs arming, so on kernels
// before Linux 6.13, vm.max_map_count limits it to about 32,000 stacks.
std::unique_ptr<StackAllocator> MakeMappedStackAllocator();

}  // namespace weft

#endif  // WEFT_STACK_MAPPED_ALLOCATOR_H_
