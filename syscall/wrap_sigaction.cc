// Chains a handler that the program installs for one of weft's signals behind weft's handler.
//
// It also adds SA_ONSTACK to every handler, which then cannot overflow a small goroutine stack, and
// whose stack pointer shows that it may have interrupted any code. That flag applies to all
// threads. So once the program installs a small signal stack of its own, which was not sized for
// those handlers, each has only the flags that the program gave it.
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "weft/base/sanitizer.h"
#include "weft/base/signal_chain.h"
#include "weft/base/signal_safe_lock.h"
#include "weft/base/signal_stack.h"
#include "weft/syscall/wrapper.h"

namespace weft::internal {
namespace {

// libc's variants of `signal` bypass the sigaction wrapper, so this reimplements them.
sighandler_t SetHandler(int number, sighandler_t handler, unsigned flags) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  struct sigaction previous{};
  return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

// Whether siginterrupt has disabled restarting for each signal. libc's `signal` keeps the same
// state.
constinit std::array<std::atomic<bool>, NSIG> restart_disabled{};

// Guards the two variables below, and is held while an action changes.
constinit SignalSafeLock actions_lock;
constinit bool has_small_signal_stack = false;
// For each signal, the handler to which the wrapper has added SA_ONSTACK, or null.
constinit std::array<sighandler_t, NSIG> handlers_with_added_flag{};

bool HasHandler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Returns whether `action` had the added flag.
bool RemoveAddedFlag(int number, struct sigaction& action) {
  if (!HasHandler(action) || action.sa_handler != handlers_with_added_flag[number]) return false;
  action.sa_flags &= ~SA_ONSTACK;
  return true;
}

}  // namespace

WEFT_WRAPPER(int, sigaction,
             (int number, const struct sigaction* action, struct sigaction* previous)) {
  if (InterceptSigaction(number, action, previous)) return 0;
  if (number <= 0 || number >= NSIG) return next_sigaction(number, action, previous);

  struct sigaction new_action{};
  if (action != nullptr) new_action = *action;
  const SignalSafeLockHolder holder(actions_lock);
  const bool adds_flag =
      HasHandler(new_action) && (new_action.sa_flags & SA_ONSTACK) == 0 && !has_small_signal_stack;
  if (adds_flag) new_action.sa_flags |= SA_ONSTACK;
  if (next_sigaction(number, action == nullptr ? nullptr : &new_action, previous) != 0) return -1;
  if (previous != nullptr) RemoveAddedFlag(number, *previous);
  // A child of vfork resets handlers in memory that it shares, so a reset must record nothing.
  if (HasHandler(new_action)) {
    handlers_with_added_flag[number] = adds_flag ? new_action.sa_handler : nullptr;
  }
  return 0;
}

// A sanitizer installs a small signal stack on every thread, before the wrappers can run.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
WEFT_WRAPPER(int, sigaltstack, (const stack_t* stack, stack_t* previous)) {
  if (stack != nullptr && (stack->ss_flags & SS_DISABLE) == 0 &&
      stack->ss_size < SignalStack::kSize) {
    const SignalSafeLockHolder holder(actions_lock);
    has_small_signal_stack = true;
    for (int number = 1; number < NSIG; ++number) {
      if (handlers_with_added_flag[number] == nullptr) continue;
      struct sigaction action{};
      if (next_sigaction(number, nullptr, &action) == 0 && RemoveAddedFlag(number, action)) {
        next_sigaction(number, &action, nullptr);
      }
      handlers_with_added_flag[number] = nullptr;
    }
  }
  return next_sigaltstack(stack, previous);
}
#endif

WEFT_WRAPPER(sighandler_t, signal, (int number, sighandler_t handler)) {
  const bool restarts = number <= 0 || number >= NSIG || !restart_disabled[number].load();
  return SetHandler(number, handler, restarts ? SA_RESTART : 0);
}

WEFT_WRAPPER(int, siginterrupt, (int number, int interrupt)) {
  const int result = next_siginterrupt(number, interrupt);
  if (result == 0) restart_disabled[number].store(interrupt != 0);
  return result;
}

// In strict ISO C mode, `signal` is redirected to this function.
WEFT_WRAPPER(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  return SetHandler(number, handler, SA_RESETHAND | SA_NODEFER);
}

}  // namespace weft::internal
