// The calling thread's signal mask in the kernel's format, bypassing libc and weft's wrappers.
// These functions are async-signal-safe and preserve errno.

#ifndef WEFT_BASE_SIGNAL_MASK_H_
#define WEFT_BASE_SIGNAL_MASK_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstring>

namespace weft::internal {

// Bit N - 1 stands for signal N.
using SignalMask = std::uint64_t;

inline SignalMask ToSignalMask(const sigset_t& signals) {
  SignalMask mask;
  std::memcpy(&mask, &signals, sizeof mask);
  return mask;
}

// Applies `mask` as sigprocmask's `how` says, and returns the previous mask.
inline SignalMask ChangeSignalMask(int how, SignalMask mask) {
  SignalMask previous = 0;
  syscall(SYS_rt_sigprocmask, how, &mask, &previous, sizeof mask);
  return previous;
}

inline SignalMask GetPendingSignals() {
  SignalMask pending = 0;
  syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return pending;
}

}  // namespace weft::internal

#endif  // WEFT_BASE_SIGNAL_MASK_H_
