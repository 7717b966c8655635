#ifndef WEFT_TESTING_INTERNAL_THREAD_TIMER_H_
#define WEFT_TESTING_INTERNAL_THREAD_TIMER_H_

#include <unistd.h>

#include <csignal>
#include <ctime>
#include <optional>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"

namespace weft::internal {

// A POSIX timer that sends `signal` to the thread that created it: at `first_expiry_time`, and then
// once each `period` unless that is zero. The handler receives `argument` as `si_value.sival_ptr`.
// The timer never expires if the kernel refuses to create it.
class ThreadTimer {
 public:
  ThreadTimer(int signal, void* argument, Nanos first_expiry_time, Nanos period) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal;
    event.sigev_value.sival_ptr = argument;
    event._sigev_un._tid = gettid();
    timer_t timer{};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
    timer_ = timer;
    const itimerspec times{.it_interval = ToTimespec(period),
                           .it_value = ToTimespec(first_expiry_time)};
    WEFT_CHECK(timer_settime(timer, TIMER_ABSTIME, &times, nullptr) == 0);
  }
  ThreadTimer(const ThreadTimer&) = delete;
  ThreadTimer& operator=(const ThreadTimer&) = delete;
  ~ThreadTimer() {
    if (timer_) timer_delete(*timer_);
  }

 private:
  std::optional<timer_t> timer_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_THREAD_TIMER_H_
