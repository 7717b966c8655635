// A signal handler cannot use a channel, so it only marks its signal as raised and wakes a relay
// thread, which sends it. The relay is a plain thread, so it is not reported as a leaked goroutine
// and does not delay the end of Run. It exists only while there are watchers, and so shows the
// deadlock detector that a wake-up is still possible.

#include "weft/sync/signal_watcher.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <bitset>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/start_thread.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/current.h"

namespace weft {
namespace {

using internal::Fatal;
using SignalSet = std::bitset<NSIG>;

// The buffer absorbs a burst. When it is full, repeats of a signal are merged.
constexpr std::size_t kChanCapacity = 16;
// The interval at which the relay retries a send to a channel that was full.
constexpr Nanos kRetryPeriod = 10 * kMillisecond;

// Set by the handler, and cleared by the relay.
constinit std::array<std::atomic<bool>, NSIG> raised_signals{};
// Incremented after each change to state that the relay reads.
constinit internal::Atomic<std::uint32_t> relay_futex{0};

void WakeRelay() {
  relay_futex.fetch_add(1, std::memory_order_release);  // Pairs with SignalRelay::Run.
  internal::FutexWake(&relay_futex);
}

void HandleSignal(int signal) {
  raised_signals[signal].store(true, std::memory_order_relaxed);
  WakeRelay();
}

const char* GetUnwatchableReason(int signal) {
  switch (signal) {
    case SIGKILL:
    case SIGSTOP:
      return "it cannot be caught";
    case SIGSEGV:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
      return "it reports a fault from which the thread cannot continue";
    case SIGURG:
      return "the runtime preempts goroutines with it";
    default:
      return nullptr;
  }
}

SignalSet MakeValidatedSignalSet(std::span<const int> signals) {
  if (signals.empty()) Fatal("SignalWatcher needs at least one signal");
  SignalSet set;
  for (const int signal : signals) {
    sigset_t scratch_set{};
    if (sigaddset(&scratch_set, signal) != 0) {
      Fatal("SignalWatcher cannot watch %d: it is not a signal that programs may use", signal);
    }
    if (const char* reason = GetUnwatchableReason(signal)) {
      Fatal("SignalWatcher cannot watch SIG%s: %s", sigabbrev_np(signal), reason);
    }
    set.set(signal);
  }
  return set;
}

class SignalRelay {
 public:
  static SignalRelay& Get() {
    static absl::NoDestructor<SignalRelay> relay;
    return *relay;
  }

  void Subscribe(const Chan<int>& chan, const SignalSet& signals) {
    const std::lock_guard subscription_lock(subscription_mutex_);
    if (subscriptions_.empty()) StartThread();
    const std::lock_guard lock(mutex_);
    const SignalSet new_signals = signals & ~GetWatchedSignals();
    subscriptions_.push_back({.chan = chan, .signals = signals, .pending_signals = {}});
    struct sigaction action = {};
    action.sa_handler = HandleSignal;
    action.sa_flags = SA_RESTART | SA_ONSTACK;  // A goroutine's stack may be nearly full.
    for (int signal = 1; signal < NSIG; ++signal) {
      if (!new_signals[signal]) continue;
      // An occurrence that is still marked was raised for an earlier watcher.
      raised_signals[signal].store(false, std::memory_order_relaxed);
      WEFT_CHECK(sigaction(signal, &action, &previous_actions_[signal]) == 0);
    }
  }

  void Unsubscribe(const Chan<int>& chan) {
    const std::lock_guard subscription_lock(subscription_mutex_);
    {
      const std::lock_guard lock(mutex_);
      const SignalSet previously_watched = GetWatchedSignals();
      std::erase_if(subscriptions_,
                    [&](const Subscription& subscription) { return subscription.chan == chan; });
      const SignalSet unwatched = previously_watched & ~GetWatchedSignals();
      for (int signal = 1; signal < NSIG; ++signal) {
        if (unwatched[signal]) sigaction(signal, &previous_actions_[signal], nullptr);
      }
    }
    if (subscriptions_.empty()) StopThread();
  }

 private:
  struct Subscription {
    Chan<int> chan;  // A copy, because the watcher's stack may be packed.
    SignalSet signals;
    SignalSet pending_signals;  // Raised, and not yet sent.
  };

  SignalSet GetWatchedSignals() const {
    SignalSet watched;
    for (const Subscription& subscription : subscriptions_) watched |= subscription.signals;
    return watched;
  }

  void StartThread() {
    stopping_.store(false, std::memory_order_relaxed);
    const int error = internal::StartHelperThread<&Run>(thread_, *this,
                                                        internal::HelperKind::kUsesProgramObjects);
    if (error != 0) Fatal("SignalWatcher cannot start its thread: %s", std::strerror(error));
    pthread_setname_np(thread_, "weft-signals");
  }

  void StopThread() {
    stopping_.store(true, std::memory_order_relaxed);
    WakeRelay();
    pthread_join(thread_, nullptr);
  }

  static void Run(SignalRelay& self) {
    for (;;) {
      // The acquire load pairs with WakeRelay.
      const std::uint32_t futex_value = relay_futex.load(std::memory_order_acquire);
      if (self.stopping_.load(std::memory_order_relaxed)) return;
      const bool all_sent = self.DeliverSignals();
      internal::FutexWait(relay_futex, futex_value,
                          all_sent ? kNever : MonotonicNow() + kRetryPeriod);
    }
  }

  // Returns false if a channel was full.
  bool DeliverSignals() {
    const std::lock_guard lock(mutex_);
    SignalSet new_signals;
    for (int signal = 1; signal < NSIG; ++signal) {
      new_signals[signal] = raised_signals[signal].exchange(false, std::memory_order_relaxed);
    }
    bool all_sent = true;
    for (Subscription& subscription : subscriptions_) {
      // Pending signals go first, so that frequent repeats of one signal cannot starve another.
      SendPendingSignals(subscription);
      subscription.pending_signals |= new_signals & subscription.signals;
      SendPendingSignals(subscription);
      all_sent &= subscription.pending_signals.none();
    }
    return all_sent;
  }

  static void SendPendingSignals(Subscription& subscription) {
    for (int signal = 1; signal < NSIG; ++signal) {
      if (!subscription.pending_signals[signal]) continue;
      subscription.pending_signals[signal] =
          subscription.chan.TrySend(int{signal}) == SendResult::kFull;
    }
  }

  // It is held for a whole Subscribe or Unsubscribe. The relay thread never takes it.
  std::mutex subscription_mutex_;
  pthread_t thread_{};
  std::array<struct sigaction, NSIG> previous_actions_{};
  std::atomic<bool> stopping_{false};  // The relay thread reads it.

  std::mutex mutex_;
  std::vector<Subscription> subscriptions_;  // Changing its length requires both mutexes.
};

}  // namespace

SignalWatcher::SignalWatcher(std::span<const int> signals) : chan_(kChanCapacity) {
  internal::CheckNotSimulated("SignalWatcher");
  const SignalSet set = MakeValidatedSignalSet(signals);
  Blocking([&] { SignalRelay::Get().Subscribe(chan_, set); });
}

SignalWatcher::~SignalWatcher() {
  Blocking([&] { SignalRelay::Get().Unsubscribe(chan_); });
  chan_.Close();
}

}  // namespace weft
