#include "weft/net/tls/conn.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/net/conn.h"
#include "weft/net/internal/address.h"
#include "weft/net/tls/internal/session.h"

namespace weft::net::tls {

using internal::Session;

absl::StatusOr<Conn> Conn::Client(const Context& context, AnyStream transport,
                                  std::string_view server_name, const ClientConfig& config) {
  auto session = std::make_unique<Session>(config.state(), std::move(transport).Release());
  if (absl::Status status = session->RunClientHandshake(context, server_name); !status.ok()) {
    return status;
  }
  return Conn(std::move(session));
}

absl::StatusOr<Conn> Conn::Server(const Context& context, AnyStream transport,
                                  const ServerConfig& config) {
  auto session = std::make_unique<Session>(config.state(), std::move(transport).Release());
  if (absl::Status status = session->RunServerHandshake(context); !status.ok()) return status;
  return Conn(std::move(session));
}

Conn::Conn(std::unique_ptr<Session> session) : session_(std::move(session)) {}
Conn::Conn(Conn&& other) noexcept = default;
Conn& Conn::operator=(Conn&& other) noexcept = default;
Conn::~Conn() = default;

Session& Conn::session() const {
  if (session_ == nullptr) {
    weft::internal::Fatal("a net::tls::Conn was used after it had been moved from");
  }
  return *session_;
}

absl::StatusOr<std::size_t> Conn::DoRead(const Context& context, std::span<char> buffer) {
  return session().Read(context, buffer);
}

absl::Status Conn::DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                           std::size_t& bytes_written) {
  return session().Write(context, parts, bytes_written);
}

absl::Status Conn::Close() { return session().Close(); }

absl::Status Conn::CloseWrite() { return session().CloseWrite(); }

void Conn::Abort() { session().Abort(); }

void Conn::SetReadDeadline(Time deadline) { session().transport().SetReadDeadline(deadline); }

void Conn::SetWriteDeadline(Time deadline) { session().transport().SetWriteDeadline(deadline); }

std::string Conn::local_address() const { return session().transport().local_address(); }

std::string Conn::remote_address() const { return session().transport().remote_address(); }

const std::string& Conn::alpn_protocol() const {
  return session().handshake_result().alpn_protocol;
}

const std::string& Conn::server_name() const { return session().handshake_result().server_name; }

const std::string& Conn::peer_subject() const { return session().handshake_result().peer_subject; }

const ssl_st* Conn::native_handle() const { return session().ssl(); }

absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address,
                          const ClientConfig& config) {
  return Dial(Context::Background(), network, address, config);
}

absl::StatusOr<Conn> Dial(const Context& context, std::string_view network,
                          std::string_view address, const ClientConfig& config) {
  const auto annotate = [&](std::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("TLS dial ", network, " ", address, ": ", cause));
  };
  const auto parsed_network = weft::internal::ParseNetwork(network);
  if (!parsed_network.ok()) return annotate(parsed_network.status().message());
  if (!parsed_network->is_tcp()) return annotate("the network must be TCP; use tls::Conn::Client");
  const auto host_port = weft::internal::SplitHostPort(address);
  if (!host_port.ok()) return annotate(host_port.status().message());
  if (host_port->host.empty()) return annotate("the address has no host to verify");

  absl::StatusOr<net::Conn> transport = net::Dial(context, network, address);
  if (!transport.ok()) return transport.status();
  return Conn::Client(context, *std::move(transport), host_port->host, config);
}

}  // namespace weft::net::tls
