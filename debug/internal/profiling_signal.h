// SIGPROF, which the CPU sampler and the leak detector share with the program. weft's signals carry
// a tag, and any other goes to the program's handler.

#ifndef WEFT_DEBUG_INTERNAL_PROFILING_SIGNAL_H_
#define WEFT_DEBUG_INTERNAL_PROFILING_SIGNAL_H_

#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>

namespace weft::internal {

inline constexpr int kProfilingSignal = SIGPROF;

struct ProfilingSignalHandlers {
  // Called for the signal of a timer, which has expired `expiry_count` times since the last one.
  std::atomic<void (*)(const ucontext_t& context, int expiry_count)> on_timer{nullptr};
  // Called for every signal, because the kernel merges one into another that is pending.
  std::atomic<void (*)()> on_signal{nullptr};
};

// Installs the signal's handler, if this is the first call.
ProfilingSignalHandlers& ClaimProfilingSignal();

// These require that the signal is claimed.
void SendProfilingSignal(pid_t thread_id);
sigevent MakeProfilingTimerEvent(pid_t thread_id);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILING_SIGNAL_H_
