// Lets goroutines switch directly to each other on kernels whose stack guards need arming.
//
// A stack is armed from Allocate to Free, including while it is in a processor's cache, so a
// context switch has nothing to check. Each guard uses two mappings, though. When too many stacks
// are armed, the allocator suspends parked goroutines, disarms their innermost stacks, and sets
// Goroutine::kDisarmed. That flag sends a goroutine through g0, which arms its stack again.

#ifndef WEFT_SCHEDULER_INTERNAL_STATE_ARMING_ALLOCATOR_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_ARMING_ALLOCATOR_H_

#include <cstddef>
#include <memory>

#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/allocator.h"

namespace weft::internal {

// Returns `allocator` itself unless it needs arming. Otherwise returns an allocator whose Allocate
// returns armed stacks, and whose Free requires them. Its Allocate, Arm and LimitGuards may disarm
// the stacks of `goroutines`, so the caller must hold no lock and must not be preempted.
std::unique_ptr<StackAllocator> MakeArmingAllocator(std::unique_ptr<StackAllocator> allocator,
                                                    GoroutinePool* goroutines);

// Returns the argument for StackAllocator::LimitGuards in a process with `thread_count` machines.
std::size_t ComputeGuardLimit(std::size_t thread_count);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_ARMING_ALLOCATOR_H_
