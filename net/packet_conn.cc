#include "weft/net/packet_conn.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/resolver.h"
#include "weft/net/internal/socket.h"

namespace weft::net {
namespace {

using internal::Endpoint;
using internal::IoError;
using internal::IoMode;
using internal::IoResult;
using internal::RunNonblockingSyscall;
using internal::Socket;

// No event reports that a Unix peer's receive queue has space again, so WriteTo polls.
constexpr Nanos kFullPeerRetryPeriod = kMillisecond;

}  // namespace

absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address) {
  return ListenPacket(network, address, {});
}

absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address,
                                        const ListenOptions& options) {
  auto socket = Socket::Bind(network, address, /*is_datagram=*/true, options);
  if (!socket.ok()) return socket.status();
  return PacketConn(*std::move(socket));
}

absl::StatusOr<Packet> PacketConn::ReadFrom(std::span<char> buffer) {
  return ReadFrom(Context::Background(), buffer);
}

absl::StatusOr<Packet> PacketConn::ReadFrom(const Context& context, std::span<char> buffer) {
  auto& socket = static_cast<Socket&>(endpoint());
  Packet packet;
  internal::SocketAddress& from = packet.from.address_;
  Endpoint::IoLock lock(socket, IoMode::kRead, internal::GetContextState(context));
  const IoResult<std::size_t> size = lock.RetryUntilDone([&] {
    from.size = internal::SocketAddress::kCapacity;
    return RunNonblockingSyscall<std::size_t>([&] {
      return recvfrom(socket.fd(), buffer.data(), buffer.size(), MSG_TRUNC, &from.generic,
                      &from.size);
    });
  });
  if (!size) return socket.MakeStatus("read", size.error(), context);
  from.size = std::min(from.size, internal::SocketAddress::kCapacity);
  packet.truncated = *size > buffer.size();
  packet.size = std::min(*size, buffer.size());
  return packet;
}

absl::Status PacketConn::WriteTo(std::string_view bytes, const Peer& to) {
  return WriteTo(Context::Background(), bytes, to);
}

absl::Status PacketConn::WriteTo(const Context& context, std::string_view bytes, const Peer& to) {
  auto& socket = static_cast<Socket&>(endpoint());
  Endpoint::IoLock lock(socket, IoMode::kWrite, internal::GetContextState(context));
  const IoResult<> result = lock.RetryUntilDone([&]() -> IoResult<> {
    const IoResult<> sent = RunNonblockingSyscall<void>([&] {
      return sendto(socket.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL, &to.address_.generic,
                    to.address_.size);
    });
    if (!HasError(sent, IoError::kWouldBlock) || socket.network().family != AF_UNIX) return sent;
    return lock.SleepBeforeRetry(kFullPeerRetryPeriod);
  });
  if (result) return absl::OkStatus();
  return socket.MakeStatus(absl::StrCat("write to ", to.ToString(), " from"), result.error(),
                           context);
}

absl::Status PacketConn::WriteTo(std::string_view bytes, std::string_view address) {
  return WriteTo(Context::Background(), bytes, address);
}

absl::Status PacketConn::WriteTo(const Context& context, std::string_view bytes,
                                 std::string_view address) {
  const absl::StatusOr<Peer> to = Resolve(context, address);
  return to.ok() ? WriteTo(context, bytes, *to) : to.status();
}

absl::StatusOr<Peer> PacketConn::Resolve(std::string_view address) const {
  return Resolve(Context::Background(), address);
}

absl::StatusOr<Peer> PacketConn::Resolve(const Context& context, std::string_view address) const {
  const auto& socket = static_cast<const Socket&>(endpoint());
  internal::Network network = socket.network();
  const int family = socket.local().family();
  // Only an IPv6 socket that is bound to the wildcard address can send to both IPv4 and IPv6.
  if (family != AF_INET6 || !socket.local().is_wildcard()) network.family = family;
  const auto addresses =
      internal::ResolveAddress(context, network, address, internal::ResolveMode::kDial);
  if (!addresses.ok()) {
    return internal::AnnotateWithAddress("resolve", network.name, address, addresses.status());
  }
  Peer peer;
  peer.address_ = family == AF_INET6 ? addresses->front().MapToIpv6() : addresses->front();
  return peer;
}

}  // namespace weft::net
