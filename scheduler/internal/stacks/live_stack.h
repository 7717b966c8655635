// Access to a goroutine's frames: on its own stack, on its WithStack segments, or in a packed copy.
//
// The goroutine must be suspended (safepoint/suspend.h). A world stop is not enough for a parked
// goroutine, because the scavenger keeps packing during it. Never read a stack through its own
// addresses: a packed stack faults. These functions take no lock and do not allocate.

#ifndef WEFT_SCHEDULER_INTERNAL_STACKS_LIVE_STACK_H_
#define WEFT_SCHEDULER_INTERNAL_STACKS_LIVE_STACK_H_

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

struct LiveRange {
  const std::byte* address = nullptr;  // Where the program's pointers expect bytes[0].
  std::span<const std::byte> bytes;    // The current location: whole, aligned words.
};

// Visits the goroutine's frames and red zone, one range for each stack, innermost first. That does
// not include the registers in `point.signal_context`. If the stack pointer is on none of its
// stacks (in a signal handler, or on a fiber of the program's), visits every page that it has
// touched.
void ForEachLiveRange(const Goroutine& goroutine, const StopPoint& point,
                      absl::FunctionRef<void(const LiveRange&)> visit);

// Visits each word in the frames of a goroutine that is not on a thread.
void ForEachWordOfParked(const Goroutine& goroutine, absl::FunctionRef<void(const void*)> visit);

// Returns where to read the `size` bytes that belong at `address`, for example to follow frame
// pointers. Returns null if they are on none of the goroutine's stacks, or were not packed.
const std::byte* FindOnStack(const Goroutine& goroutine, const void* address, std::size_t size);

// Returns the most of its own stack that the goroutine is known to have used, in whole pages.
// Unless it has created a StackMeter, that may include pages that an earlier goroutine touched. A
// goroutine may also call this for itself.
std::size_t GetPeakStackBytes(const Goroutine& goroutine);

// Releases the pages below the frames of each goroutine that uses less than a quarter of what it
// has touched. Skips those that are packed or on a thread. The caller needs 8 KiB of stack.
void ShrinkSuspendedStacks(std::span<Goroutine* const> goroutines);

// Omits from core files the pages below each goroutine's frames, until it runs again. None of the
// goroutines may be on a thread. Unlike the other functions, it takes the stack allocator's lock.
void ExcludeUnusedPagesFromCoreDump(std::span<Goroutine* const> goroutines);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STACKS_LIVE_STACK_H_
