#include "weft/net/wait_fd.h"

#include <poll.h>

#include <cerrno>
#include <span>

#include "absl/strings/str_cat.h"
#include "weft/net/internal/fd_wait.h"
#include "weft/net/internal/io_result.h"
#include "weft/scheduler/extension/current.h"

namespace weft::net {

absl::StatusOr<short> WaitFd(int fd, short events) {
  return WaitFd(Context::Background(), fd, events);
}

absl::StatusOr<short> WaitFd(const Context& context, int fd, short events) {
  internal::CheckNotSimulated("net::WaitFd");
  pollfd target = {.fd = fd, .events = events, .revents = 0};
  internal::IoResult<int> ready_count = internal::ErrnoError(EBADF);
  if (fd >= 0) ready_count = internal::WaitForDescriptors(context, {&target, 1}, kNever);
  if (ready_count && (target.revents & POLLNVAL) == 0) return target.revents;
  return ToStatus(ready_count.error_or(internal::IoError{EBADF}),
                  absl::StrCat("wait for descriptor ", fd), context);
}

absl::StatusOr<int> WaitFd(std::span<pollfd> fds) { return WaitFd(Context::Background(), fds); }

absl::StatusOr<int> WaitFd(const Context& context, std::span<pollfd> fds) {
  internal::CheckNotSimulated("net::WaitFd");
  const internal::IoResult<int> ready_count = internal::WaitForDescriptors(context, fds, kNever);
  if (ready_count) return *ready_count;
  return ToStatus(ready_count.error(), absl::StrCat("wait for ", fds.size(), " descriptors"),
                  context);
}

}  // namespace weft::net
