#ifndef WEFT_BASE_SIGNAL_SAFE_LOCK_H_
#define WEFT_BASE_SIGNAL_SAFE_LOCK_H_

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "weft/base/atomic.h"
#include "weft/base/signal_mask.h"

namespace weft::internal {

// A spin lock that blocks signals, so that a handler cannot deadlock with the holder that it
// interrupts. The child of a fork finds it unlocked.
class SignalSafeLock {
 private:
  friend class SignalSafeLockHolder;

  std::atomic<pid_t> holder_pid_{0};
};

class SignalSafeLockHolder {
 public:
  explicit SignalSafeLockHolder(SignalSafeLock& lock) : lock_(lock) {
    sigset_t all_signals;
    sigfillset(&all_signals);
    saved_mask_ = ChangeSignalMask(SIG_SETMASK, ToSignalMask(all_signals));
    // The id of another process means that a thread held the lock during fork, so the lock is free.
    // Acquire pairs with the release in the destructor.
    const pid_t process = getpid();
    for (Backoff backoff;
         lock.holder_pid_.exchange(process, std::memory_order_acquire) == process;) {
      backoff.Pause();
    }
  }
  SignalSafeLockHolder(const SignalSafeLockHolder&) = delete;
  SignalSafeLockHolder& operator=(const SignalSafeLockHolder&) = delete;
  ~SignalSafeLockHolder() {
    lock_.holder_pid_.store(0, std::memory_order_release);
    ChangeSignalMask(SIG_SETMASK, saved_mask_);
  }

 private:
  SignalSafeLock& lock_;
  SignalMask saved_mask_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_SIGNAL_SAFE_LOCK_H_
