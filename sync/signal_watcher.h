#ifndef WEFT_SYNC_SIGNAL_WATCHER_H_
#define WEFT_SYNC_SIGNAL_WATCHER_H_

#include <initializer_list>
#include <span>

#include "weft/sync/chan.h"

namespace weft {

// Delivers signals on a channel while it exists, like Go's signal.Notify and signal.Stop.
//
//   weft::SignalWatcher watcher{SIGINT, SIGTERM};
//   int signal = *watcher.chan().Recv();
//
// Every watcher of a signal receives it. Repeats of one signal may be merged, as the kernel merges
// them, but no signal is lost because the channel was full. The handler is installed with
// SA_RESTART. It needs no runtime.
class SignalWatcher {
 public:
  // It is a fatal error to pass no signal, an invalid one, one that cannot be caught, one that
  // reports a fault (SIGSEGV, SIGBUS, SIGFPE, SIGILL), or SIGURG, which preempts goroutines.
  explicit SignalWatcher(std::span<const int> signals);
  SignalWatcher(std::initializer_list<int> signals) : SignalWatcher(std::span(signals)) {}
  SignalWatcher(const SignalWatcher&) = delete;
  SignalWatcher& operator=(const SignalWatcher&) = delete;
  // Closes the channel. A signal's last watcher restores the action that preceded its first one.
  ~SignalWatcher();

  const Chan<int>& chan() const { return chan_; }

 private:
  Chan<int> chan_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SIGNAL_WATCHER_H_
