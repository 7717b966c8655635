// Networks and addresses, in the text form that users write and the form that the kernel takes.

#ifndef WEFT_NET_INTERNAL_ADDRESS_H_
#define WEFT_NET_INTERNAL_ADDRESS_H_

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace weft::internal {

// The `network` argument of Dial and Listen, such as "tcp4".
struct Network {
  bool is_tcp() const { return family != AF_UNIX && type == SOCK_STREAM; }

  std::string_view name;
  int family;  // AF_UNSPEC allows both IPv4 and IPv6.
  int type;
};

// Ignores letter case and surrounding whitespace.
absl::StatusOr<Network> ParseNetwork(std::string_view name);

// Returns the network of the socket `fd`. One that ParseNetwork does not know is named "socket".
Network GetSocketNetwork(int fd);

// A sockaddr and its size. It is empty by default.
struct SocketAddress {
  static constexpr socklen_t kCapacity = sizeof(sockaddr_un);

  SocketAddress() : unix_domain{} {}

  // `path` is a file's path, or "@name" for the abstract namespace.
  static absl::StatusOr<SocketAddress> FromUnixPath(std::string_view path);

  // Returns nullopt unless `host` is an IPv4 literal, or an IPv6 literal with an optional zone.
  static std::optional<SocketAddress> FromIpLiteral(const std::string& host, std::uint16_t port);

  int family() const { return generic.sa_family; }
  bool is_wildcard() const;

  // Converts an IPv4 address to an IPv4-mapped IPv6 address, and returns any other unchanged.
  SocketAddress MapToIpv6() const;

  // Returns "192.0.2.1:80", "[2001:db8::1]:80", "/path" or "@name".
  std::string ToString() const;

  bool operator==(const SocketAddress& other) const;

  union {
    sockaddr generic;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
    sockaddr_un unix_domain;
  };
  socklen_t size = 0;
};

// These return an empty address if the socket `fd` has none.
SocketAddress GetLocalAddress(int fd);
SocketAddress GetPeerAddress(int fd);

struct HostPort {
  std::string host;  // May be empty.
  std::string service;
  std::optional<std::uint16_t> port;  // Set if `service` is a number.
};

// Splits "host:port" or "[host]:port".
absl::StatusOr<HostPort> SplitHostPort(std::string_view address);

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_ADDRESS_H_
