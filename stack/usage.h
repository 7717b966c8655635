// Measuring stack usage, and releasing unused pages. These functions work on any allocator's
// stacks, preserve errno, acquire no lock and never call malloc. They use about 3 KiB of stack.
#ifndef WEFT_STACK_USAGE_H_
#define WEFT_STACK_USAGE_H_

#include <cstddef>
#include <span>

#include "weft/stack/stack.h"

namespace weft {

// Returns the distance from the top of `stack` to the start of its lowest resident page. It takes
// about a microsecond, and any thread may call it, even while `stack` is in use. A reused stack
// keeps its previous user's mark, and shrinking or packing lowers the mark.
std::size_t HighWaterMark(const Stack& stack);

// Releases the pages below the caller's frame, which restarts the measurement. The caller must be
// running on `stack`.
void ResetHighWaterMark(const Stack& stack);

// Releases the pages below the top `retained_bytes` bytes. Those pages must contain no frames.
void ReleaseDepths(const Stack& stack, std::size_t retained_bytes);

struct ShrinkRequest {
  Stack stack;
  std::byte* stack_pointer = nullptr;  // The value saved in the stack's ExecutionContext.
  void* owner = nullptr;               // Identifies the request to the caller after sorting.
  std::size_t high_water_mark = 0;     // Output: the high-water mark before shrinking.
};

// For each stack whose live frames use less than a quarter of its high-water mark, releases the
// pages below those frames. The next access gets zeroed pages. None of the stacks may be packed, or
// be resumed during the call, but other threads may access their live frames.
//
// Sorts `requests` by address, since adjacent stacks share one system call. Pass a few hundred at a
// time, roughly in allocation order. Returns the number of bytes released.
std::size_t ShrinkStacks(std::span<ShrinkRequest> requests);

}  // namespace weft

#endif  // WEFT_STACK_USAGE_H_
