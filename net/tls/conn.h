#ifndef WEFT_NET_TLS_CONN_H_
#define WEFT_NET_TLS_CONN_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "weft/base/time.h"
#include "weft/net/stream.h"
#include "weft/net/tls/config.h"
#include "weft/sync/context.h"

struct ssl_st;  // OpenSSL's SSL.

namespace weft::net::tls {
namespace internal {
class Session;
}  // namespace internal

// A TLS connection, which owns the stream that it runs over. See Stream for the methods. It is full
// duplex, and a goroutine that waits in it holds no thread. Using a moved-from object is a fatal
// error.
//
// A read that a deadline or a context ends can be retried. Once a write has failed, so does every
// later one, because the peer has missed part of a record.
//
// The code is Unauthenticated if this side rejects the peer's certificate. It is Unavailable for
// any other protocol error, and if the transport ends without the peer's close_notify alert.
class Conn final : public Stream {
 public:
  // Both perform the handshake, and close `transport` if that fails. `context` does not affect the
  // connection afterward. The server's certificate must be valid for `server_name`, which is a host
  // name or an IP address.
  static absl::StatusOr<Conn> Client(const Context& context, AnyStream transport,
                                     std::string_view server_name,
                                     const ClientConfig& config = ClientConfig::GetDefault());
  static absl::StatusOr<Conn> Server(const Context& context, AnyStream transport,
                                     const ServerConfig& config);

  Conn(Conn&& other) noexcept;
  Conn& operator=(Conn&& other) noexcept;
  ~Conn() override;

  // Both send a close_notify alert, and wait for up to 5 s for buffer space for it. Close omits the
  // alert if a write is in progress or has failed.
  absl::Status Close() override;
  absl::Status CloseWrite() override;
  void Abort() override;

  void SetReadDeadline(Time deadline) override;
  void SetWriteDeadline(Time deadline) override;
  std::string local_address() const override;
  std::string remote_address() const override;

  // The protocol that ALPN selected, or "".
  const std::string& alpn_protocol() const;
  // The name that the client requested by SNI, or "".
  const std::string& server_name() const;
  // The subject of the peer's certificate, such as "CN=client,O=Example", or "" if it sent none.
  const std::string& peer_subject() const;
  // For queries such as SSL_get_version. Do not use it while a read or a write is in progress.
  const ssl_st* native_handle() const;

 private:
  explicit Conn(std::unique_ptr<internal::Session> session);

  absl::StatusOr<std::size_t> DoRead(const Context& context, std::span<char> buffer) override;
  absl::Status DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                       std::size_t& bytes_written) override;
  internal::Session& session() const;

  std::unique_ptr<internal::Session> session_;
};

// Connects to "host:port" with net::Dial, and performs the handshake with `host` as the server's
// name.
absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address,
                          const ClientConfig& config = ClientConfig::GetDefault());
absl::StatusOr<Conn> Dial(const Context& context, std::string_view network,
                          std::string_view address,
                          const ClientConfig& config = ClientConfig::GetDefault());

}  // namespace weft::net::tls

#endif  // WEFT_NET_TLS_CONN_H_
