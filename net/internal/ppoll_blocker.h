#ifndef WEFT_NET_INTERNAL_PPOLL_BLOCKER_H_
#define WEFT_NET_INTERNAL_PPOLL_BLOCKER_H_

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <span>

#include "weft/base/clock.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {

// For a scope, makes the calling plain thread's waits also end when a descriptor has an event.
class ScopedPpollBlocker final : public ThreadBlocker {
 public:
  // The last element of `fds` is spare, and receives the blocker's own descriptor.
  explicit ScopedPpollBlocker(std::span<pollfd> fds) : fds_(fds) {
    fds_.back() = {.fd = wakeup_fd_, .events = POLLIN, .revents = 0};
    SetThreadBlocker(this);
  }
  ScopedPpollBlocker(const ScopedPpollBlocker&) = delete;
  ScopedPpollBlocker& operator=(const ScopedPpollBlocker&) = delete;
  ~ScopedPpollBlocker() {
    SetThreadBlocker(nullptr);
    if (wakeup_fd_ >= 0) close(wakeup_fd_);
  }

  // A ThreadBlocker requires a contested wait, and any finite deadline makes the wait contested.
  static Nanos MakeFiniteDeadline(Nanos deadline) { return std::min(deadline, kNever - 1); }

  void Block(Nanos deadline) override {
    Nanos timeout = std::max<Nanos>(deadline - MonotonicNow(), 0);
    if (wakeup_fd_ < 0) timeout = std::min(timeout, kMaxTimeoutWithoutWakeupFd);
    const timespec timeout_spec = ToTimespec(timeout);
    ppoll(fds_.data(), fds_.size(), &timeout_spec, nullptr);
  }

  void Unblock() override {
    if (wakeup_fd_ >= 0) eventfd_write(wakeup_fd_, 1);
  }

 private:
  // Bounds the latency of a wake-up when the process has no free descriptor for the eventfd.
  static constexpr Nanos kMaxTimeoutWithoutWakeupFd = 10 * kMillisecond;

  const std::span<pollfd> fds_;
  const int wakeup_fd_ = eventfd(0, EFD_CLOEXEC);
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_PPOLL_BLOCKER_H_
