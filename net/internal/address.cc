#include "weft/net/internal/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace weft::internal {
namespace {

constexpr std::array<Network, 9> kNetworks = {{
    {"tcp", AF_UNSPEC, SOCK_STREAM},
    {"tcp4", AF_INET, SOCK_STREAM},
    {"tcp6", AF_INET6, SOCK_STREAM},
    {"udp", AF_UNSPEC, SOCK_DGRAM},
    {"udp4", AF_INET, SOCK_DGRAM},
    {"udp6", AF_INET6, SOCK_DGRAM},
    {"unix", AF_UNIX, SOCK_STREAM},
    {"unixgram", AF_UNIX, SOCK_DGRAM},
    {"unixpacket", AF_UNIX, SOCK_SEQPACKET},
}};

constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t kMappedPrefixBytes = 12;  // The length of ::ffff: in an IPv4-mapped address.

int GetIntOption(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(fd, SOL_SOCKET, name, &value, &size);
  return value;
}

SocketAddress QueryAddress(int (*get_name)(int, sockaddr*, socklen_t*), int fd) {
  SocketAddress address;
  socklen_t size = SocketAddress::kCapacity;
  if (get_name(fd, &address.generic, &size) == 0) {
    address.size = std::min(size, SocketAddress::kCapacity);
  }
  return address;
}

std::string FormatIpv4(const void* bytes, in_port_t port) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return absl::StrCat(inet_ntop(AF_INET, bytes, text.data(), text.size()), ":", ntohs(port));
}

}  // namespace

absl::StatusOr<Network> ParseNetwork(std::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  for (const Network& network : kNetworks) {
    if (absl::EqualsIgnoreCase(name, network.name)) return network;
  }
  const auto append_name = [](std::string* out, const Network& network) {
    out->append(network.name);
  };
  return absl::InvalidArgumentError(
      absl::StrCat("unknown network; use one of ", absl::StrJoin(kNetworks, ", ", append_name)));
}

Network GetSocketNetwork(int fd) {
  const int family = GetIntOption(fd, SO_DOMAIN);
  const int type = GetIntOption(fd, SO_TYPE);
  const int protocol = GetIntOption(fd, SO_PROTOCOL);
  const bool is_ip = (family == AF_INET || family == AF_INET6) &&
                     (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP);
  for (const Network& network : kNetworks) {
    if (network.type == type && network.family == (is_ip ? AF_UNSPEC : family) &&
        (is_ip || family == AF_UNIX)) {
      return network;
    }
  }
  // AF_UNIX keeps the TCP options and optimizations from being applied to an unknown protocol.
  return {.name = "socket", .family = AF_UNIX, .type = type};
}

SocketAddress GetLocalAddress(int fd) { return QueryAddress(&getsockname, fd); }
SocketAddress GetPeerAddress(int fd) { return QueryAddress(&getpeername, fd); }

absl::StatusOr<SocketAddress> SocketAddress::FromUnixPath(std::string_view path) {
  SocketAddress address;
  if (path.empty()) return absl::InvalidArgumentError("the path is empty");
  const bool is_abstract = path.front() == '@';
  const std::size_t max_length = sizeof(address.unix_domain.sun_path) - (is_abstract ? 0 : 1);
  if (path.size() > max_length) {
    return absl::InvalidArgumentError(
        absl::StrCat("the path is longer than ", max_length, " bytes"));
  }
  if (!is_abstract && absl::StrContains(path, '\0')) {
    return absl::InvalidArgumentError("the path contains a null byte");
  }
  address.unix_domain.sun_family = AF_UNIX;
  path.copy(address.unix_domain.sun_path, path.size());
  if (is_abstract) address.unix_domain.sun_path[0] = '\0';
  // The kernel also counts a path's terminator in the sizes that it reports.
  address.size = kPathOffset + path.size() + (is_abstract ? 0 : 1);
  return address;
}

std::optional<SocketAddress> SocketAddress::FromIpLiteral(const std::string& host,
                                                          std::uint16_t port) {
  SocketAddress address;
  if (inet_pton(AF_INET, host.c_str(), &address.ipv4.sin_addr) == 1) {
    address.ipv4.sin_family = AF_INET;
    address.ipv4.sin_port = htons(port);
    address.size = sizeof(address.ipv4);
    return address;
  }
  if (!absl::StrContains(host, ':')) return std::nullopt;
  // Unlike inet_pton, getaddrinfo parses zones. With AI_NUMERICHOST it sends no query.
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  hints.ai_family = AF_INET6;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* results = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &results) != 0) return std::nullopt;
  address.size = sizeof(address.ipv6);
  std::memcpy(&address.ipv6, results->ai_addr, address.size);
  freeaddrinfo(results);
  address.ipv6.sin6_port = htons(port);
  return address;
}

bool SocketAddress::is_wildcard() const {
  if (family() == AF_INET) return ipv4.sin_addr.s_addr == INADDR_ANY;
  return family() == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&ipv6.sin6_addr);
}

SocketAddress SocketAddress::MapToIpv6() const {
  if (family() != AF_INET) return *this;
  SocketAddress mapped;
  mapped.ipv6.sin6_family = AF_INET6;
  mapped.ipv6.sin6_port = ipv4.sin_port;
  std::uint8_t* const ipv4_bytes = mapped.ipv6.sin6_addr.s6_addr + kMappedPrefixBytes;
  ipv4_bytes[-2] = ipv4_bytes[-1] = 0xff;
  std::memcpy(ipv4_bytes, &ipv4.sin_addr, sizeof(ipv4.sin_addr));
  mapped.size = sizeof(ipv6);
  return mapped;
}

std::string SocketAddress::ToString() const {
  if (size == 0) return {};
  if (family() == AF_INET) return FormatIpv4(&ipv4.sin_addr, ipv4.sin_port);
  if (family() == AF_INET6) {
    if (IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr)) {
      return FormatIpv4(ipv6.sin6_addr.s6_addr + kMappedPrefixBytes, ipv6.sin6_port);
    }
    std::array<char, NI_MAXHOST> host;
    host[0] = '\0';
    getnameinfo(&generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return absl::StrCat("[", host.data(), "]:", ntohs(ipv6.sin6_port));
  }
  if (family() != AF_UNIX || size <= kPathOffset) return {};
  const std::string_view path(unix_domain.sun_path, std::min(size, kCapacity) - kPathOffset);
  if (path.front() == '\0') return absl::StrCat("@", path.substr(1));
  return std::string(path.substr(0, path.find('\0')));
}

bool SocketAddress::operator==(const SocketAddress& other) const {
  return size == other.size && std::memcmp(&generic, &other.generic, size) == 0;
}

absl::StatusOr<HostPort> SplitHostPort(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.find(']', colon) != std::string_view::npos) {
    return absl::InvalidArgumentError("the address has no port; write host:port");
  }
  if (absl::StrContains(address, "://")) {
    return absl::InvalidArgumentError("the address is a URL; write host:port");
  }
  std::string_view host = absl::StripAsciiWhitespace(address.substr(0, colon));
  const std::string_view service = absl::StripAsciiWhitespace(address.substr(colon + 1));
  if (host.starts_with('[') && host.ends_with(']')) {
    host = absl::StripAsciiWhitespace(host.substr(1, host.size() - 2));
  } else if (absl::StrContains(host, ':')) {
    return absl::InvalidArgumentError("too many colons; write an IPv6 address as [host]:port");
  }
  if (std::ranges::any_of(
          host, [](char c) { return absl::ascii_iscntrl(c) || absl::StrContains(" []/", c); })) {
    return absl::InvalidArgumentError("the host is neither a name nor an IP address");
  }

  HostPort host_port = {
      .host = std::string(host), .service = absl::AsciiStrToLower(service), .port = {}};
  if (service.empty()) return absl::InvalidArgumentError("the port is empty");
  if (absl::ascii_isalpha(service.front())) return host_port;
  std::uint32_t port = 0;
  if (!absl::SimpleAtoi(service, &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError("the port is not a number from 0 to 65535");
  }
  host_port.port = port;
  return host_port;
}

}  // namespace weft::internal
