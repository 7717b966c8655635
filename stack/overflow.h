// Detection and reporting of stack overflows.
#ifndef WEFT_STACK_OVERFLOW_H_
#define WEFT_STACK_OVERFLOW_H_

#include <ucontext.h>

#include "weft/base/signal_stack.h"
#include "weft/stack/stack.h"

namespace weft {

// A thread needs a SignalStack to report an overflow, because the handler cannot run on the stack
// that overflowed.
using SignalStack = internal::SignalStack;

// Passes every SIGSEGV and SIGBUS that a memory access raises to `on_fault` first, on the signal
// stack and with asynchronous signals blocked. `on_fault` terminates the process if it recognizes
// the fault. If it returns, the signal goes to the program's handler or the default action.
//
// A second call replaces `on_fault`. It stays in front of a handler that the program installs later
// only if sigaction is wrapped, as //syscall:wrappers does.
void InstallFaultHandler(void (*on_fault)(const void* address, const ucontext_t& context));

// Returns whether a fault in code that runs on `stack` is an overflow: `address` is in the guard,
// or a large frame has moved the stack pointer below the bottom.
bool IsOverflow(const Stack& stack, const void* address, const ucontext_t& context);

}  // namespace weft

#endif  // WEFT_STACK_OVERFLOW_H_
