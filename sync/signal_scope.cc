// A plain thread receives the signal and cancels the context. A goroutine would need a runtime, and
// SignalWatcher's relay thread must not run the context's stop callbacks, which are user code.

#include "weft/sync/signal_scope.h"

#include <pthread.h>

#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "weft/base/fatal.h"
#include "weft/base/start_thread.h"
#include "weft/scheduler/blocking.h"
#include "weft/sync/chan.h"
#include "weft/sync/signal_watcher.h"

namespace weft {

struct SignalScope::State {
  State(const Context& parent, std::span<const int> signals)
      : scope(parent), watcher(std::in_place, signals), received_signals(watcher->chan()) {}

  static void CancelOnSignal(State& self) {
    internal::SetThreadName("weft-sigscope");
    const std::optional<int> signal = self.received_signals.Recv();
    if (!signal) return;
    const char* const name = sigabbrev_np(*signal);  // Null for a real-time signal.
    self.scope.Cancel(absl::CancelledError(name != nullptr
                                               ? std::string("received SIG") + name
                                               : "received signal " + std::to_string(*signal)));
  }

  const CancelScope scope;
  std::optional<SignalWatcher> watcher;
  const Chan<int> received_signals;  // The thread's handle, which outlives `watcher`.
  pthread_t thread{};
};

SignalScope::SignalScope(const Context& parent, std::span<const int> signals)
    : state_(std::make_unique<State>(parent, signals)) {
  if (const int error = internal::StartHelperThread<&State::CancelOnSignal>(
          state_->thread, *state_, internal::HelperKind::kUsesProgramObjects)) {
    internal::Fatal("SignalScope cannot start its thread: %s", std::strerror(error));
  }
}

SignalScope::~SignalScope() {
  state_->watcher.reset();
  Blocking([&] { pthread_join(state_->thread, nullptr); });
}

Context SignalScope::context() const& { return state_->scope.context(); }

}  // namespace weft
