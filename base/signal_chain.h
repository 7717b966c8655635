// Shares a signal between weft and the program.
//
// weft's handler stays installed in the kernel. It handles weft's signals and forwards the others
// to the program's action: the one that was installed before or, if a sigaction wrapper calls
// InterceptSigaction, the one that the program has set since. The program's handler runs on the
// signal stack, and system calls restart after it, regardless of its flags.
//
// Every function here is async-signal-safe.
#ifndef WEFT_BASE_SIGNAL_CHAIN_H_
#define WEFT_BASE_SIGNAL_CHAIN_H_

#include <csignal>

namespace weft::internal {

using SignalHandler = void (*)(int signal, siginfo_t* info, void* context);

// Installs `handler` in front of the program's action, for the life of the process. It runs on the
// signal stack with asynchronous signals blocked. A second call for `signal` has no effect.
void ClaimSignal(int signal, SignalHandler handler);

// Performs the program's action for `signal`: calls its handler, ignores the signal or applies the
// default action. Call it from the claiming handler. A fatal default action takes effect when that
// handler returns.
void ForwardSignal(int signal, siginfo_t* info, void* context);

// Called by a sigaction wrapper. If `signal` is claimed, applies the call to the program's action
// and returns true. Otherwise the wrapper must forward the call to libc.
bool InterceptSigaction(int signal, const struct sigaction* action, struct sigaction* previous);

}  // namespace weft::internal

#endif  // WEFT_BASE_SIGNAL_CHAIN_H_
