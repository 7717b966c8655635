// It includes nothing, so that a test can compile calls for any target.

#ifndef WEFT_STACK_CONTEXT_SWITCH_H_
#define WEFT_STACK_CONTEXT_SWITCH_H_

namespace weft {

struct ExecutionContext;
struct FloatingPointState;

// The function that CallOnStack calls. It need not save any register.
using StackFunction = ExecutionContext*(__attribute__((preserve_none)) *)(void* argument);

namespace internal {

// Defined in context_switch.S. The calling convention preserves no register but the frame pointer,
// so the compiler saves exactly the live values, whichever registers the caller's target has. A
// clobber list cannot do that: it depends on the file's flags and not on the function's attributes.
// Without noexcept, Clang cannot compile a call from a frame that needs a base pointer.
extern "C" __attribute__((preserve_none)) void weft_switch_registers(ExecutionContext* from,
                                                                     ExecutionContext* to) noexcept;
extern "C" __attribute__((preserve_none)) void weft_call_on_stack(
    ExecutionContext* from, void* stack_top, StackFunction function, void* argument,
    const FloatingPointState* initial_state) noexcept;

}  // namespace internal

}  // namespace weft

#endif  // WEFT_STACK_CONTEXT_SWITCH_H_
