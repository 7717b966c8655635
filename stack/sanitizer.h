// Sanitizer annotations for stack reuse and scanning. SwitchContext annotates the switches.

#ifndef WEFT_STACK_SANITIZER_H_
#define WEFT_STACK_SANITIZER_H_

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "weft/base/sanitizer.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"

namespace weft {
namespace internal {
void ResetSanitizerState(const Stack& stack);
}  // namespace internal

// Unpoisons the frames on `stack` that never returned. It does nothing without AddressSanitizer. An
// allocator calls this on the stacks that are freed.
inline void UnpoisonStack(const Stack& stack) {
  if constexpr (internal::kAddressSanitizer) internal::ResetSanitizerState(stack);
}

// Like UnpoisonStack, and also clears ThreadSanitizer's access history, which zeroes the stack. A
// StackCache calls this; call it directly only to reuse a stack without one.
inline void RenewStack(const Stack& stack) {
  if constexpr (internal::kSanitized) internal::ResetSanitizerState(stack);
}

// Visits each word of `frames`, the live frames of the suspended `context`, and of the frames that
// AddressSanitizer keeps on that context's fake stack.
void ForEachWordOfFrames(const ExecutionContext& context, std::span<const std::byte> frames,
                         absl::FunctionRef<void(const void*)> visit);

}  // namespace weft

#endif  // WEFT_STACK_SANITIZER_H_
