// LibraryInterceptor's poll and select.

#include <poll.h>
#include <sys/select.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "weft/net/internal/fd_wait.h"
#include "weft/net/internal/library_interceptor.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

// The events that a connection has after a reset.
constexpr short kResetEvents = POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | POLLRDHUP;

// Returns kNever for null, or nullopt if `timeout` is invalid.
std::optional<Nanos> ConvertPollTimeout(const timespec* timeout) {
  if (timeout == nullptr) return kNever;
  if (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= kSecond) {
    return std::nullopt;
  }
  if (timeout->tv_sec >= kNever / kSecond) return kNever;
  return (timeout->tv_sec * kSecond) + timeout->tv_nsec;
}

// select accepts a `tv_usec` of a second or more.
std::optional<Nanos> ConvertSelectTimeout(const timeval* timeout) {
  if (timeout == nullptr) return kNever;
  const timespec seconds = {.tv_sec = timeout->tv_sec, .tv_nsec = 0};
  const std::optional<Nanos> nanos = ConvertPollTimeout(&seconds);
  if (!nanos || timeout->tv_usec < 0) return std::nullopt;
  return DeadlineAfter(*nanos, std::min(timeout->tv_usec, kNever / kMicrosecond) * kMicrosecond);
}

// A larger `count` may exceed the size of the sets, which only the kernel can tolerate.
bool IsWithinFdSet(int count) { return count >= 0 && count <= FD_SETSIZE; }

// One of select's three sets, and its meaning in terms of poll.
struct SelectSet {
  bool IsReady(const pollfd& entry) const {
    return (entry.events & requested_event) != 0 && (entry.revents & ready_events) != 0;
  }

  fd_set* fds;
  short requested_event;
  short ready_events;
};

}  // namespace

IoResult<int> LibraryInterceptor::WaitForPollEvents(std::span<pollfd> fds, Nanos timeout,
                                                    absl::FunctionRef<int()> count_ready) {
  if (!waiter_.is_context_done()) {
    const auto attempt = [&] {
      return PollDescriptors(fds).and_then([&](int /*polled_count*/) -> IoResult<int> {
        if (const int ready_count = count_ready()) return ready_count;
        return std::unexpected(IoError::kWouldBlock);
      });
    };
    IoResult<int> result = attempt();
    if (HasError(result, IoError::kWouldBlock)) {
      if (timeout == 0) return 0;
      result = waiter_.WaitAndRetry(fds, DeadlineAfter(RuntimeNow(), timeout), attempt);
    }
    if (HasError(result, IoError::kDeadlineExceeded)) return 0;
    if (!HasError(result, IoError::kContextEnded)) return result;
  }

  bool is_first_report = false;
  for (pollfd& entry : fds) {
    entry.revents = 0;
    if (entry.fd < 0) continue;
    entry.revents = POLLERR | POLLHUP | (entry.events & kResetEvents);
    if (timeout != 0) is_first_report |= aborted_fds_.insert(entry.fd).second;
  }
  // A library that ignores the errors, as on its own wake-up descriptor, would otherwise spin.
  if (timeout != 0 && !is_first_report) return ErrnoError(ECANCELED);
  return count_ready();
}

IoResult<int> LibraryInterceptor::RunPoll(std::span<pollfd> fds, Nanos timeout) {
  return WaitForPollEvents(fds, timeout, [&] {
    return static_cast<int>(
        std::ranges::count_if(fds, [](const pollfd& entry) { return entry.revents != 0; }));
  });
}

IoResult<int> LibraryInterceptor::RunSelect(int count, fd_set* read_fds, fd_set* write_fds,
                                            fd_set* except_fds, Nanos timeout) {
  const std::array<SelectSet, 3> sets = {{
      {read_fds, POLLIN, POLLIN | POLLHUP | POLLERR | POLLNVAL},
      {write_fds, POLLOUT, POLLOUT | POLLERR | POLLNVAL},
      {except_fds, POLLPRI, POLLPRI | POLLNVAL},
  }};
  std::vector<pollfd> fds;
  for (int fd = 0; fd < count; ++fd) {
    short events = 0;
    for (const SelectSet& set : sets) {
      if (set.fds != nullptr && FD_ISSET(fd, set.fds)) events |= set.requested_event;
    }
    if (events != 0) fds.push_back({.fd = fd, .events = events, .revents = 0});
  }
  const IoResult<int> result = WaitForPollEvents(fds, timeout, [&] {
    int ready_count = 0;
    for (const pollfd& entry : fds) {
      for (const SelectSet& set : sets) ready_count += set.IsReady(entry) ? 1 : 0;
    }
    return ready_count;
  });
  if (!result) return result;
  if (std::ranges::any_of(fds, [](const pollfd& entry) { return entry.revents == POLLNVAL; })) {
    return ErrnoError(EBADF);
  }
  for (const pollfd& entry : fds) {
    for (const SelectSet& set : sets) {
      if (set.fds != nullptr && !set.IsReady(entry)) FD_CLR(entry.fd, set.fds);
    }
  }
  return result;
}

int LibraryInterceptor::poll(pollfd* fds, nfds_t count, int timeout) {
  return RunCall(
      [&] { return RunPoll({fds, count}, timeout < 0 ? kNever : timeout * kMillisecond); });
}

// A call with a `mask` waits for signals, which only its own thread can do.
int LibraryInterceptor::ppoll(pollfd* fds, nfds_t count, const timespec* timeout,
                              const sigset_t* mask) {
  return RunCall([&] {
    const std::optional<Nanos> nanos = ConvertPollTimeout(timeout);
    if (!nanos || mask != nullptr) return ToIoResult<int>(::ppoll(fds, count, timeout, mask));
    return RunPoll({fds, count}, *nanos);
  });
}

int LibraryInterceptor::select(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                               timeval* timeout) {
  return RunCall([&] {
    const std::optional<Nanos> nanos = ConvertSelectTimeout(timeout);
    if (!nanos || !IsWithinFdSet(count)) {
      return ToIoResult<int>(::select(count, read_fds, write_fds, except_fds, timeout));
    }
    const Nanos start_time = RuntimeNow();
    const IoResult<int> result = RunSelect(count, read_fds, write_fds, except_fds, *nanos);
    if (timeout != nullptr) {  // Linux stores the remaining time.
      const timespec remaining =
          ToTimespec(std::max<Nanos>(*nanos - (RuntimeNow() - start_time), 0));
      *timeout = {.tv_sec = remaining.tv_sec, .tv_usec = remaining.tv_nsec / kMicrosecond};
    }
    return result;
  });
}

int LibraryInterceptor::pselect(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                                const timespec* timeout, const sigset_t* mask) {
  return RunCall([&] {
    const std::optional<Nanos> nanos = ConvertPollTimeout(timeout);
    if (!nanos || mask != nullptr || !IsWithinFdSet(count)) {
      return ToIoResult<int>(::pselect(count, read_fds, write_fds, except_fds, timeout, mask));
    }
    return RunSelect(count, read_fds, write_fds, except_fds, *nanos);
  });
}

}  // namespace weft::internal
