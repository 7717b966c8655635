// A Preempter that interrupts a thread with a signal, and calls the InterruptHandler from the
// signal handler.
//
// The kernel merges a signal into a pending one of the same number, so the signal is only a
// notification. The request itself is a bit in the target's state word, set before the signal is
// sent, and every delivery checks that word regardless of the sender. A request is therefore never
// lost, and a late signal for a request that was already handled has no effect.
//
// The program's own signal can be merged into weft's in the same way, so weft's must not stay
// pending. The handler may sleep for a long time with the signal blocked. During that time
// requesters only set their bit, and the handler checks the word again before it returns. Both
// sides use one read-modify-write on the word, so either the requester sees that the handler has
// finished, or the handler sees the request.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_chain.h"
#include "weft/base/signal_mask.h"
#include "weft/base/signal_stack.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/preempter.h"
#include "weft/preempt/safe_points.h"
#include "weft/preempt/thread_signaler.h"

namespace weft::internal {

// Only this thread accesses it. It is atomic because the signal handler reads it.
[[gnu::tls_model(
    "initial-exec")]] constinit thread_local std::atomic<PreemptTarget*> current_target{};

namespace {

// Returns whether `signal` has a handler that does not use the signal stack. It asks the kernel,
// because the sigaction wrapper hides the SA_ONSTACK that it adds.
bool HasHandlerOffSignalStack(int signal) {
  struct {
    sighandler_t handler;
    std::uint64_t flags;
    void (*restorer)();
    SignalMask mask;
  } action{};
  return syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask) == 0 &&
         action.handler != SIG_DFL && action.handler != SIG_IGN && (action.flags & SA_ONSTACK) == 0;
}

class SignalTarget final : public PreemptTarget {
 public:
  SignalTarget(InterruptHandler& handler, SafePointDetector safe_point_detector)
      : handler_(handler), safe_point_detector_(std::move(safe_point_detector)) {
    if (current_target.exchange(this) != nullptr) {
      Fatal("a thread was attached to a Preempter twice");
    }
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, kPreemptSignal);
    pthread_sigmask(SIG_UNBLOCK, &signals, &mask_at_attach_);
  }
  SignalTarget(const SignalTarget&) = delete;
  SignalTarget& operator=(const SignalTarget&) = delete;

  ~SignalTarget() override {
    if (current_target.exchange(nullptr) != this) {
      Fatal("a PreemptTarget was destroyed by a thread other than the one attached");
    }
  }

  void InterruptWhenRunning() override {
    if (AddRequest(kWhenRunning)) signaler_.SendWhenRunning();
  }

  void InterruptNow() override {
    if (AddRequest(kNow)) signaler_.SendNow();
  }

  bool expects_signal() const { return (state_.load(std::memory_order_relaxed) & kNow) != 0; }

  // Called in the signal handler.
  void HandleRequests(const ucontext_t& context) {
    bool retry = false;
    // Acquire pairs with AddRequest.
    std::uint32_t requests = state_.exchange(kInHandler, std::memory_order_acquire);
    for (;;) {
      if (requests != 0) retry = !CallHandler(context);
      // After a miss the thread must run further, or the next call would miss too.
      if (retry || (state_.load(std::memory_order_relaxed) & kNow) == 0) break;
      requests = state_.exchange(kInHandler, std::memory_order_acquire);
    }
    if (retry) state_.fetch_or(kWhenRunning, std::memory_order_relaxed);

    const std::uint32_t pending =
        state_.fetch_and(~kInHandler, std::memory_order_relaxed) & ~kInHandler;
    if (!retry && (pending & kNow) != 0) {
      signaler_.SendNow();
    } else if (pending != 0) {
      signaler_.SendWhenRunning();
    }
  }

 private:
  // Bits of `state_`.
  static constexpr std::uint32_t kWhenRunning = 1U << 0;
  static constexpr std::uint32_t kNow = 1U << 1;
  static constexpr std::uint32_t kInHandler = 1U << 2;

  // Returns whether the caller must send the signal.
  bool AddRequest(std::uint32_t request) {
    return (state_.fetch_or(request, std::memory_order_release) & kInHandler) == 0;
  }

  // Returns whether `context` may be inside one of the program's signal handlers, which may have
  // interrupted malloc. SafePointDetector recognizes a handler on the signal stack. For any other,
  // the only evidence is that the kernel blocks a signal while its handler runs.
  bool MayBeInHandler(const ucontext_t& context) const {
    for (int signal = 1; signal < NSIG; ++signal) {
      if (sigismember(&context.uc_sigmask, signal) == 1 &&
          sigismember(&mask_at_attach_, signal) != 1 && HasHandlerOffSignalStack(signal)) {
        return true;
      }
    }
    return false;
  }

  // Returns false if the thread must be interrupted again.
  bool CallHandler(const ucontext_t& context) {
    const ThreadState& thread = CurrentThread();
    bool handled = false;
    if (thread.in_runtime.load(std::memory_order_relaxed)) {
      // A thread in the runtime handles its request flags itself, and may already have done so.
      handled = thread.request_flags.load(std::memory_order_relaxed) == 0;
    } else if (thread.no_preempt_depth.load(std::memory_order_relaxed) == 0) {
      handled = handler_.OnInterrupt(
          {.context = &context,
           .at_safe_point = safe_point_detector_.IsSafePoint(context) && !MayBeInHandler(context),
           .misses = miss_count_});
    }
    miss_count_ = handled ? 0 : miss_count_ + 1;
    return handled;
  }

  InterruptHandler& handler_;
  // This is a copy, so that a target may outlive its Preempter.
  const SafePointDetector safe_point_detector_;
  sigset_t mask_at_attach_{};
  SignalStack signal_stack_;
  ThreadSignaler signaler_;
  Atomic<std::uint32_t> state_{0};  // Any thread may change it, with a read-modify-write.
  int miss_count_ = 0;              // Only the signal handler accesses it.
};

void OnSignal(int signal, siginfo_t* info, void* context) {
  const internal::ScopedTsanIgnoreAccesses tsan_ignore;
  const ErrnoSaver errno_saver;
  auto* const target = static_cast<SignalTarget*>(current_target.load());
  const bool is_preempt_request =
      ThreadSignaler::IsTagged(*info) ||
      (target != nullptr && target->expects_signal() && ThreadSignaler::IsAnonymous(*info));
  if (!is_preempt_request) ForwardSignal(signal, info, context);
  if (target != nullptr) target->HandleRequests(*static_cast<const ucontext_t*>(context));
}

class SignalPreempter final : public Preempter {
 public:
  const char* name() const override { return "signal"; }
  bool interrupts() const override { return true; }

  std::unique_ptr<PreemptTarget> Attach(InterruptHandler& handler) override {
    ClaimSignal(kPreemptSignal, OnSignal);
    return std::make_unique<SignalTarget>(handler, safe_point_detector_);
  }

 private:
  const SafePointDetector safe_point_detector_;
};

}  // namespace
}  // namespace weft::internal

namespace weft {

std::unique_ptr<Preempter> MakePreempter() { return std::make_unique<internal::SignalPreempter>(); }

}  // namespace weft
