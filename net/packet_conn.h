#ifndef WEFT_NET_PACKET_CONN_H_
#define WEFT_NET_PACKET_CONN_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/net/handle.h"
#include "weft/net/internal/address.h"
#include "weft/net/listen_options.h"  // IWYU pragma: export
#include "weft/sync/context.h"

namespace weft::net {

class PacketConn;

// Binds to `address` over "udp", "udp4", "udp6" or "unixgram". `address` is as for Listen.
absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address);
absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address,
                                        const ListenOptions& options);

// The source or destination address of a datagram. It can be copied, compared and hashed.
class Peer {
 public:
  std::string ToString() const { return address_.ToString(); }

  bool operator==(const Peer& other) const = default;
  template <class H>
  friend H AbslHashValue(H hash, const Peer& peer) {
    const auto* bytes = reinterpret_cast<const char*>(&peer.address_.generic);
    return H::combine(std::move(hash), std::string_view(bytes, peer.address_.size));
  }

 private:
  friend class PacketConn;

  internal::SocketAddress address_;
};

struct Packet {
  std::size_t size = 0;    // The number of bytes stored in the buffer.
  bool truncated = false;  // Whether the datagram was longer than the buffer. The rest is lost.
  Peer from;
};

// An unconnected datagram socket. See Handle for closing, deadlines and errors.
class PacketConn : public Handle {
 public:
  // Waits for one datagram.
  absl::StatusOr<Packet> ReadFrom(std::span<char> buffer);
  absl::StatusOr<Packet> ReadFrom(const Context& context, std::span<char> buffer);

  // Sends one datagram.
  absl::Status WriteTo(std::string_view bytes, const Peer& to);
  absl::Status WriteTo(const Context& context, std::string_view bytes, const Peer& to);
  // These overloads resolve `address` on each call.
  absl::Status WriteTo(std::string_view bytes, std::string_view address);
  absl::Status WriteTo(const Context& context, std::string_view bytes, std::string_view address);

  // Resolves `address` to a Peer in this socket's address family.
  absl::StatusOr<Peer> Resolve(std::string_view address) const;
  absl::StatusOr<Peer> Resolve(const Context& context, std::string_view address) const;

 private:
  friend absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address,
                                                 const ListenOptions& options);

  explicit PacketConn(std::shared_ptr<internal::Endpoint> socket) : Handle(std::move(socket)) {}
};

}  // namespace weft::net

#endif  // WEFT_NET_PACKET_CONN_H_
