#include "weft/net/internal/socket.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "weft/net/internal/poller_io_source.h"
#include "weft/net/internal/resolver.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

// This is Go's default.
constexpr int kDefaultKeepAliveSeconds = 15;
constexpr int kSendFlags = MSG_DONTWAIT | MSG_NOSIGNAL;

IoResult<> SetIntOption(int fd, int level, int name, int value) {
  return ToIoResult(setsockopt(fd, level, name, &value, sizeof(value)));
}

IoResult<std::size_t> RunThroughLibc(const Transfer& transfer) {
  return ToIoResult<std::size_t>(
      transfer.kind == Transfer::Kind::kSend
          ? send(transfer.fd, transfer.data, transfer.size, kSendFlags)
          : recv(transfer.fd, transfer.data, transfer.size, MSG_DONTWAIT));
}

WEFT_ALWAYS_INLINE IoResult<std::size_t> RunTransfer(Transfer transfer) {
  if (transfer.size > kMaxInRuntimeTransferSize) return RunThroughLibc(transfer);
  PollerIoSource* const source = PollerIoSource::Find();
  if (source == nullptr || !source->batcher().enabled() ||
      !source->batcher().TryRunInBatch(transfer)) {
    const RuntimeScope scope(CallKind::kMayWait);
    // Sanitizers intercept libc to learn which bytes a transfer accesses, and what it synchronizes.
    if constexpr (kSanitized) return RunThroughLibc(transfer);
    transfer.Run();  // This avoids the two atomic operations of libc's cancellation point.
  }
  return GetResult(transfer);
}

// Returns a new descriptor for `address`, which it replaces if the kernel lacks its family.
IoResult<int> OpenForBinding(const Network& network, SocketAddress& address) {
  IoResult<int> fd = Socket::OpenDescriptor(network, address.family());
  if (HasError(fd, IoError{EAFNOSUPPORT}) && network.family == AF_UNSPEC && address.is_wildcard()) {
    // The kernel has no IPv6, so use the IPv4 wildcard.
    address = *SocketAddress::FromIpLiteral("0.0.0.0", ntohs(address.ipv6.sin6_port));
    fd = Socket::OpenDescriptor(network, AF_INET);
  }
  if (!fd) return fd;
  if (network.is_tcp()) std::ignore = SetIntOption(*fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) {
    std::ignore = SetIntOption(*fd, IPPROTO_IPV6, IPV6_V6ONLY, network.family == AF_INET6 ? 1 : 0);
  }
  return fd;
}

// `prefix` begins the message of an error.
absl::Status ConfigureAndBind(int fd, const Network& network, const SocketAddress& address,
                              const net::ListenOptions& options, std::string_view prefix) {
  IoResult<> result;
  if (options.reuse_port) result = SetIntOption(fd, SOL_SOCKET, SO_REUSEPORT, 1);
  if (result && options.configure_socket) {
    if (const absl::Status status = options.configure_socket(fd); !status.ok()) {
      return {status.code(), absl::StrCat(prefix, ": ", status.message())};
    }
  }
  if (result) result = ToIoResult(bind(fd, &address.generic, address.size));
  if (result && network.type != SOCK_DGRAM) {
    // The kernel reduces the backlog to its own limit.
    result = ToIoResult(listen(fd, options.backlog == 0 ? INT_MAX : options.backlog));
  }
  return result ? absl::OkStatus() : ToStatus(result.error(), prefix, Context::Background());
}

}  // namespace

IoResult<> SetKeepAlive(int fd, int period_seconds) {
  if (period_seconds > 0) {
    for (const int name : {TCP_KEEPIDLE, TCP_KEEPINTVL}) {
      if (const auto result = SetIntOption(fd, IPPROTO_TCP, name, period_seconds); !result) {
        return result;
      }
    }
  }
  return SetIntOption(fd, SOL_SOCKET, SO_KEEPALIVE, period_seconds > 0 ? 1 : 0);
}

void SetDefaultOptions(int fd, const Network& network) {
  if (!network.is_tcp()) return;
  std::ignore = SetIntOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  std::ignore = SetKeepAlive(fd, kDefaultKeepAliveSeconds);
}

IoResult<int> Socket::OpenDescriptor(const Network& network, int family) {
  CheckNotSimulated("net::Dial, Listen or ListenPacket");
  if (CurrentGoroutine() != nullptr) {
    // Creating the poller now lets a program that later runs out of descriptors still wait for the
    // ones that it has.
    if (const auto source = PollerIoSource::GetOrCreate(); !source) {
      return std::unexpected(source.error());
    }
  }
  const auto fd = ToIoResult<int>(socket(family, network.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd) SetDefaultOptions(*fd, network);
  return fd;
}

absl::StatusOr<std::shared_ptr<Socket>> Socket::Bind(std::string_view network_name,
                                                     std::string_view address, bool is_datagram,
                                                     const net::ListenOptions& options) {
  const auto annotate = [&](const absl::Status& status) {
    return AnnotateWithAddress("listen", network_name, address, status);
  };
  const absl::StatusOr<Network> network = ParseNetwork(network_name);
  if (!network.ok()) return annotate(network.status());
  if ((network->type == SOCK_DGRAM) != is_datagram) {
    return annotate(absl::InvalidArgumentError(is_datagram ? "this network needs Listen"
                                                           : "this network needs ListenPacket"));
  }
  if (options.backlog < 0) {
    return annotate(absl::InvalidArgumentError(
        absl::StrCat("`backlog` is ", options.backlog, "; it must not be negative")));
  }
  if (options.reuse_port && network->family == AF_UNIX) {
    return annotate(absl::InvalidArgumentError("`reuse_port` needs a TCP or UDP network"));
  }
  const auto addresses =
      ResolveAddress(Context::Background(), *network, address, ResolveMode::kListen);
  if (!addresses.ok()) return annotate(addresses.status());
  // As in Go, a host name binds to its IPv4 address if it has one.
  const auto ipv4 = std::ranges::find(*addresses, AF_INET, &SocketAddress::family);
  SocketAddress local = ipv4 != addresses->end() ? *ipv4 : addresses->front();
  const std::string error_prefix = absl::StrCat("listen ", network_name, " ", address);
  const IoResult<int> fd = OpenForBinding(*network, local);
  if (!fd) return ToStatus(fd.error(), error_prefix, Context::Background());
  absl::Cleanup close_descriptor = [&] { close(*fd); };  // `configure_socket` may throw.
  if (absl::Status status = ConfigureAndBind(*fd, *network, local, options, error_prefix);
      !status.ok()) {
    return status;
  }
  std::move(close_descriptor).Cancel();
  auto socket = std::make_shared<Socket>(*fd, *network, GetLocalAddress(*fd), SocketAddress());
  if (network->family == AF_UNIX && !address.starts_with('@')) {
    std::error_code ignored_error;  // After an error the path is empty, so the file is not removed.
    socket->created_path_ = std::filesystem::absolute(address, ignored_error);
    socket->creator_pid_ = getpid();
  }
  return socket;
}

std::shared_ptr<Socket> Socket::Adopt(int fd) {
  CheckNotSimulated("Adopt of a socket");
  return std::make_shared<Socket>(fd, GetSocketNetwork(fd), GetLocalAddress(fd),
                                  GetPeerAddress(fd));
}

IoResult<std::size_t> Socket::Receive(std::span<char> buffer) {
  if (network_.type != SOCK_STREAM) return ReceiveMessage(buffer);
  const IoResult<std::size_t> size =
      RunTransfer(Transfer::Receive(fd(), buffer.data(), buffer.size()));
  // A short read has emptied a TCP socket. A Unix socket may have more data, because its reads also
  // stop where descriptors or credentials were sent.
  if (network_.is_tcp() && size && *size > 0 && *size < buffer.size()) MarkDrained();
  return size;
}

IoResult<std::size_t> Socket::ReceiveMessage(std::span<char> buffer) {
  const auto size = RunNonblockingSyscall<std::size_t>(
      [&] { return recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT | MSG_TRUNC); });
  if (size && *size > buffer.size()) return std::unexpected(IoError::kMessageTruncated);
  // After SHUT_RD on a datagram socket, the kernel reports the end only to a blocking call.
  if (HasError(size, IoError::kWouldBlock) && is_read_shut_down_.load(std::memory_order_relaxed)) {
    return 0;
  }
  return size;
}

IoResult<std::size_t> Socket::Send(std::span<const iovec> parts) {
  if (parts.size() == 1) {
    return RunTransfer(Transfer::Send(fd(), parts[0].iov_base, parts[0].iov_len));
  }
  if (network_.type == SOCK_STREAM && parts.size() > IOV_MAX) parts = parts.first(IOV_MAX);
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(parts.data());
  message.msg_iovlen = parts.size();
  std::size_t total_size = 0;
  for (const iovec& part : parts) total_size += part.iov_len;
  const auto send_message = [&] { return sendmsg(fd(), &message, kSendFlags); };
  return total_size > kMaxInRuntimeTransferSize ? ToIoResult<std::size_t>(send_message())
                                                : RunNonblockingSyscall<std::size_t>(send_message);
}

IoResult<> Socket::Shutdown(IoMode mode) {
  if (shutdown(fd(), mode == IoMode::kRead ? SHUT_RD : SHUT_WR) != 0) return ErrnoError(errno);
  // Relaxed is enough, because NotifyReady orders the store before the reader's next attempt.
  if (mode == IoMode::kRead) is_read_shut_down_.store(true, std::memory_order_relaxed);
  NotifyReady(GetReadyMask(mode));  // The kernel reports no event if a Unix socket is full.
  return {};
}

IoResult<> Socket::ReleaseResources() {
  // Unlinking after the close could remove the file of a new listener on the same path. A forked
  // child leaves the file to its parent.
  if (!created_path_.empty() && creator_pid_ == getpid()) unlink(created_path_.c_str());
  return FdEndpoint::ReleaseResources();
}

std::string Socket::GetDescription() const {
  const std::string local = local_address();
  const std::string remote = remote_address();
  if (local.empty() && remote.empty()) return FdEndpoint::GetDescription();
  return absl::StrCat(network_.name, " ", local, local.empty() || remote.empty() ? "" : "->",
                      remote);
}

}  // namespace weft::internal
