#ifndef WEFT_PREEMPT_THREAD_SIGNALER_H_
#define WEFT_PREEMPT_THREAD_SIGNALER_H_

#include <sys/types.h>

#include <csignal>

namespace weft::internal {

// Debuggers forward SIGURG silently, its default action is to ignore it, and few programs use it.
inline constexpr int kPreemptSignal = SIGURG;

// Sends kPreemptSignal, tagged as weft's, to the thread that constructed this object. Sending is
// thread-safe and async-signal-safe, and preserves errno.
class ThreadSignaler {
 public:
  ThreadSignaler();
  ThreadSignaler(const ThreadSignaler&) = delete;
  ThreadSignaler& operator=(const ThreadSignaler&) = delete;
  ~ThreadSignaler();

  void SendNow() const;

  // Sends the signal at the first kernel tick that finds the thread running. The kernel raises a
  // CPU timer's signal on the return to user mode, so it never interrupts a system call. No other
  // mechanism guarantees that, so this sends nothing if the kernel denied the timer.
  void SendWhenRunning() const;

  static bool IsTagged(const siginfo_t& info);
  // At RLIMIT_SIGPENDING, the kernel delivers a signal without its sender and value.
  static bool IsAnonymous(const siginfo_t& info);

 private:
  static constexpr int kNoTimer = -1;

  // Returns false in a forked child, which has neither the thread nor the timer, and may reuse the
  // timer's id.
  bool IsInOriginalProcess() const;

  pid_t process_id_;
  pid_t thread_id_;
  int timer_id_ = kNoTimer;
};

}  // namespace weft::internal

#endif  // WEFT_PREEMPT_THREAD_SIGNALER_H_
