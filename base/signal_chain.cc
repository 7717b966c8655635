#include "weft/base/signal_chain.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>

#include "weft/base/fatal.h"
#include "weft/base/signal_mask.h"
#include "weft/base/signal_safe_lock.h"

namespace weft::internal {
namespace {

constexpr int kStandardSignalCount = 32;

struct SignalChain {
  // The process that claimed the signal, written under `chain_lock`. A child's sigaction goes to
  // the kernel instead, since a child of vfork shares this memory with its parent.
  std::atomic<pid_t> owner_pid{0};
  struct sigaction program_action{};  // Guarded by `chain_lock`.
};

constinit std::array<SignalChain, kStandardSignalCount> chains;

constinit SignalSafeLock chain_lock;

struct sigaction TakeProgramAction(int signal) {
  const SignalSafeLockHolder holder(chain_lock);
  struct sigaction& program_action = chains[signal].program_action;
  const struct sigaction action = program_action;
  if ((action.sa_flags & SA_RESETHAND) != 0) program_action.sa_handler = SIG_DFL;
  return action;
}

void ApplyDefaultAction(int signal, siginfo_t* info) {
  if (signal == SIGURG || signal == SIGCHLD || signal == SIGWINCH || signal == SIGCONT) return;
  // All zeros is the kernel's representation of SIG_DFL. This avoids libc's sigaction, whose
  // wrapper would call InterceptSigaction.
  const std::array<std::uint64_t, 4> default_action{};
  syscall(SYS_rt_sigaction, signal, &default_action, nullptr, sizeof(std::uint64_t));
  // Unlike raise, this keeps the cause and the fault address for the core file.
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) != 0) raise(signal);
}

void CallProgramHandler(const struct sigaction& action, int signal, siginfo_t* info,
                        void* context) {
  // Computes the mask that the kernel would have set for the program's handler.
  sigset_t mask;
  sigorset(&mask, &static_cast<ucontext_t*>(context)->uc_sigmask, &action.sa_mask);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
  const internal::SignalMask saved_mask =
      internal::ChangeSignalMask(SIG_SETMASK, internal::ToSignalMask(mask));
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
  internal::ChangeSignalMask(SIG_SETMASK, saved_mask);
}

}  // namespace

void ClaimSignal(int signal, SignalHandler handler) {
  WEFT_CHECK(signal > 0 && signal < kStandardSignalCount);
  struct sigaction own_action{};
  own_action.sa_sigaction = handler;
  own_action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&own_action.sa_mask);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&own_action.sa_mask, fault);
  }

  const SignalSafeLockHolder holder(chain_lock);
  SignalChain& chain = chains[signal];
  if (chain.owner_pid.load(std::memory_order_relaxed) == getpid()) return;
  struct sigaction previous{};
  WEFT_CHECK(sigaction(signal, &own_action, &previous) == 0);
  // A forked child inherits `handler` together with the saved program action.
  if (previous.sa_sigaction != handler) chain.program_action = previous;
  chain.owner_pid.store(getpid(), std::memory_order_relaxed);
}

void ForwardSignal(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = TakeProgramAction(signal);
  if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
    CallProgramHandler(action, signal, info, context);
  } else if (action.sa_handler == SIG_DFL || info->si_code > 0) {
    // A positive `si_code` indicates a fault, which cannot be ignored.
    ApplyDefaultAction(signal, info);
  }
}

bool InterceptSigaction(int signal, const struct sigaction* action, struct sigaction* previous) {
  if (signal <= 0 || signal >= kStandardSignalCount) return false;
  SignalChain& chain = chains[signal];
  const pid_t owner_pid = chain.owner_pid.load(std::memory_order_relaxed);
  if (owner_pid == 0 || owner_pid != getpid()) return false;

  const SignalSafeLockHolder holder(chain_lock);
  const struct sigaction old_action = chain.program_action;
  if (action != nullptr) chain.program_action = *action;
  if (previous != nullptr) *previous = old_action;
  return true;
}

}  // namespace weft::internal
