#ifndef WEFT_SYNC_SIGNAL_SCOPE_H_
#define WEFT_SYNC_SIGNAL_SCOPE_H_

#include <initializer_list>
#include <memory>
#include <span>

#include "weft/sync/context.h"

namespace weft {

// Creates a context that is cancelled by the first of `signals`, like Go's signal.NotifyContext. It
// also ends with `parent`, and when the scope is destroyed. It needs no runtime.
//
//   const weft::SignalScope stop(weft::Context::Background(), {SIGINT, SIGTERM});
//   Serve(stop.context());
//
// Context::cause then names the signal. Further signals are ignored until the scope is destroyed,
// which restores their previous actions. SignalWatcher lists the signals that are fatal errors.
class [[nodiscard]] SignalScope {
 public:
  SignalScope(const Context& parent, std::span<const int> signals);
  SignalScope(const Context& parent, std::initializer_list<int> signals)
      : SignalScope(parent, std::span(signals)) {}
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

  Context context() const&;
  // A temporary scope cancels its context at the end of the statement. Store it in a variable.
  Context context() const&& = delete;

 private:
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SIGNAL_SCOPE_H_
