#include "weft/net/internal/fd_endpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "weft/net/internal/nonblocking_io.h"
#include "weft/net/internal/poller_io_source.h"
#include "weft/net/internal/ppoll_blocker.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

int GetAccessMode(int fd) { return fcntl(fd, F_GETFL) & O_ACCMODE; }

}  // namespace

IoResult<short> FdEndpoint::PollWithoutBlocking(short events) const {
  CheckNotSimulated("a method of an adopted descriptor");
  pollfd target = {.fd = fd(), .events = events, .revents = 0};
  const RuntimeScope scope(CallKind::kMayWait);
  if (poll(&target, 1, 0) < 0) return ErrnoError(errno);
  if ((target.revents & POLLNVAL) != 0) return ErrnoError(EBADF);
  if (target.revents == 0) return std::unexpected(IoError::kWouldBlock);
  return target.revents;
}

IoResult<std::size_t> FdEndpoint::Receive(std::span<char> buffer) {
  if (const IoResult<short> ready = PollWithoutBlocking(POLLIN); !ready) {
    return GetAccessMode(fd()) == O_WRONLY ? ErrnoError(EBADF) : std::unexpected(ready.error());
  }
  return Blocking([&] { return ReadNonblocking(fd(), buffer); });
}

IoResult<std::size_t> FdEndpoint::Send(std::span<const iovec> parts) {
  const auto first_nonempty =
      std::ranges::find_if(parts, [](const iovec& part) { return part.iov_len > 0; });
  if (first_nonempty == parts.end()) return 0;
  if (const IoResult<short> ready = PollWithoutBlocking(POLLOUT); !ready) {
    return GetAccessMode(fd()) == O_RDONLY ? ErrnoError(EBADF) : std::unexpected(ready.error());
  }
  const std::span bytes(static_cast<const char*>(first_nonempty->iov_base),
                        first_nonempty->iov_len);
  return Blocking([&] { return WriteNonblocking(fd(), bytes); });
}

IoResult<> FdEndpoint::RegisterWithPoller() {
  if (CurrentGoroutine() == nullptr || fd() < 0) return {};
  const IoResult<PollerIoSource*> source = PollerIoSource::GetOrCreate();
  if (!source) return std::unexpected(source.error());
  // Acquire pairs with the store below, so that an Add by the other mode's holder is visible.
  if (registered_source_.load(std::memory_order_acquire) == *source) return {};
  const RuntimeScope scope(CallKind::kMayWait);
  const int error_number = (*source)->poller().Add(fd(), static_cast<Endpoint*>(this));
  // EEXIST means that the other mode's holder has just added the descriptor.
  if (error_number != 0 && error_number != EEXIST) return ErrnoError(error_number);
  registered_source_.store(*source, std::memory_order_release);
  return {};
}

void FdEndpoint::RunWait(IoMode mode, PendingWait& wait) {
  if (IsPlainThread(wait.scope.thread())) [[unlikely]] {
    const short events = mode == IoMode::kRead ? POLLIN : POLLOUT;
    std::array<pollfd, 2> fds = {{{.fd = fd(), .events = events, .revents = 0}, {}}};
    const ScopedPpollBlocker blocker(fds);
    wait.options.deadline = ScopedPpollBlocker::MakeFiniteDeadline(wait.options.deadline);
    wait.Run();
    return;
  }
  PollerIoSource& source = *registered_source_.load(std::memory_order_relaxed);
  source.AdjustWaiterCount(original_fd_, 1);
  wait.Run();
  source.AdjustWaiterCount(original_fd_, -1);
}

IoResult<> FdEndpoint::ReleaseResources() {
  const int fd = fd_.exchange(-1, std::memory_order_relaxed);
  PollerIoSource* const source = registered_source_.load(std::memory_order_relaxed);
  // The child of a fork must not remove the descriptor from its parent's poller.
  if (source != nullptr && source == PollerIoSource::Find()) {
    const RuntimeScope scope(CallKind::kKeepsThread);
    source->poller().Remove(fd);
  }
  // Linux closes the descriptor even if close fails with EINTR.
  if (close(fd) != 0 && errno != EINTR) return ErrnoError(errno);
  return {};
}

std::string FdEndpoint::GetDescription() const { return absl::StrCat("descriptor ", original_fd_); }

}  // namespace weft::internal
