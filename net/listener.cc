#include "weft/net/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/socket.h"

namespace weft::net {
namespace {

using internal::IoError;
using internal::IoResult;
using internal::Socket;
using internal::SocketAddress;

// Returns the descriptor of the next connection, and stores its address in `peer`.
IoResult<int> TryAccept(const Socket& listener, SocketAddress& peer) {
  peer.size = SocketAddress::kCapacity;
  const IoResult<int> fd = internal::RunNonblockingSyscall<int>([&] {
    return accept4(listener.fd(), &peer.generic, &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  });
  if (fd) return fd;
  switch (std::to_underlying(fd.error())) {
    // These errors concern one queued connection, which the kernel has dropped, so retry at once.
    case ECONNABORTED:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETDOWN:
    case ENETUNREACH:
    case ENONET:
    case EPROTO:
      return std::unexpected(IoError::kInterrupted);
    // The kernel reports these even if no connection is queued.
    case EMFILE:
    case ENFILE:
      return HasError(listener.PollWithoutBlocking(POLLIN), IoError::kWouldBlock)
                 ? std::unexpected(IoError::kWouldBlock)
                 : fd;
    default:
      return fd;
  }
}

}  // namespace

absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address) {
  return Listen(network, address, {});
}

absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address,
                                const ListenOptions& options) {
  auto socket = Socket::Bind(network, address, /*is_datagram=*/false, options);
  if (!socket.ok()) return socket.status();
  return Listener(*std::move(socket));
}

absl::StatusOr<Listener> Listener::Adopt(int fd) {
  const std::string error_prefix = absl::StrCat("adopt descriptor ", fd);
  int is_listening = 0;
  socklen_t size = sizeof(is_listening);
  if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size) != 0) {
    return absl::ErrnoToStatus(errno, error_prefix);
  }
  if (is_listening == 0) {
    return absl::InvalidArgumentError(error_prefix + ": the socket is not listening");
  }
  fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
  internal::SetDefaultOptions(fd, internal::GetSocketNetwork(fd));
  return Listener(Socket::Adopt(fd));
}

absl::StatusOr<Conn> Listener::Accept() { return Accept(Context::Background()); }

absl::StatusOr<Conn> Listener::Accept(const Context& context) {
  auto& socket = static_cast<Socket&>(endpoint());
  internal::Endpoint::IoLock lock(socket, internal::IoMode::kRead,
                                  internal::GetContextState(context));
  // The lock guards `retry_time_`, and is known to be held only once CheckUsable has succeeded.
  IoResult<> usable = lock.CheckUsable();
  if (usable && retry_time_ != 0) usable = lock.SleepUntil(retry_time_);
  if (!usable) return socket.MakeStatus("accept", usable.error(), context);

  SocketAddress peer;
  const IoResult<int> fd = lock.RetryUntilDone([&] { return TryAccept(socket, peer); });
  if (!fd) {
    if (IsErrno(fd.error())) retry_time_ = internal::RuntimeNow() + retry_backoff_.NextDelay();
    return socket.MakeStatus("accept", fd.error(), context);
  }
  retry_time_ = 0;
  retry_backoff_.Reset();
  const SocketAddress local =
      socket.local().is_wildcard() ? internal::GetLocalAddress(*fd) : socket.local();
  return Conn(std::make_shared<Socket>(*fd, socket.network(), local, peer));
}

}  // namespace weft::net
