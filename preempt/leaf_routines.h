#ifndef WEFT_PREEMPT_LEAF_ROUTINES_H_
#define WEFT_PREEMPT_LEAF_ROUTINES_H_

#include <cstddef>
#include <cstdint>

namespace weft::internal {

// Returns whether `pc` is in a routine that never creates a frame. Such a routine calls nothing,
// and its return address is still where the call left it. The mem* and str* routines are examples.
// They have no symbols in a stripped libc, but the unwind table at `eh_frame_hdr` describes all of
// them. Returns false if the table is null or has an unusual encoding.
bool IsInLeafRoutine(const std::byte* eh_frame_hdr, std::uintptr_t pc);

}  // namespace weft::internal

#endif  // WEFT_PREEMPT_LEAF_ROUTINES_H_
