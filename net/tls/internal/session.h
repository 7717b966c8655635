// The state of one TLS connection.
//
// A goroutine that waits under a frame of libssl keeps its thread. So OpenSSL's BIO only reads from
// `pending_input_` and appends to `output_`, and all waiting happens between OpenSSL's calls.
//
// A read holds `read_mutex_` until it returns, and a write holds `write_mutex_`. Each acquires
// `ssl_mutex_` only for a call of OpenSSL, so neither waits for the other's I/O.

#ifndef WEFT_NET_TLS_INTERNAL_SESSION_H_
#define WEFT_NET_TLS_INTERNAL_SESSION_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "weft/net/stream.h"
#include "weft/net/tls/internal/openssl.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"

namespace weft::net::tls::internal {

// What the handshake has established. Conn's accessors describe the members.
struct HandshakeResult {
  std::string alpn_protocol;
  std::string server_name;
  std::string peer_subject;
};

class Session {
 public:
  Session(std::shared_ptr<const ConfigState> config, std::unique_ptr<Stream> transport);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Call one of these before the session is shared.
  absl::Status RunClientHandshake(const Context& context, std::string_view server_name);
  absl::Status RunServerHandshake(const Context& context);

  // These implement the methods of Conn.
  absl::StatusOr<std::size_t> Read(const Context& context, std::span<char> buffer);
  absl::Status Write(const Context& context, absl::Span<const std::string_view> parts,
                     std::size_t& bytes_written);
  absl::Status CloseWrite();
  absl::Status Close();
  void Abort();

  Stream& transport() const { return *transport_; }
  const HandshakeResult& handshake_result() const { return handshake_result_; }
  const SSL* ssl() const { return ssl_.get(); }

 private:
  enum class SslResult : std::uint8_t { kDone, kNeedsInput, kPeerClosed };

  static const BIO_METHOD* GetBioMethod();

  absl::Status RunHandshake(const Context& context);
  absl::Status ExchangeHandshakeRecords(const Context& context);
  // Runs `call`, which returns what SSL_get_error takes, under `ssl_mutex_`.
  absl::StatusOr<SslResult> CallSsl(std::string_view operation, absl::FunctionRef<int()> call);

  // These require `read_mutex_`, except during the handshake.
  absl::Status ReceiveInput(const Context& context, std::string_view operation);
  absl::Status SendAlerts(const Context& context);

  // These require `write_mutex_`, except during the handshake.
  absl::Status EncryptRecord(std::string_view plaintext);
  absl::Status SendOutput(const Context& context);
  absl::Status SendCloseNotify();

  void WaitForCallsInProgress();
  absl::Status MakeError(absl::StatusCode code, std::string_view operation,
                         std::string_view cause) const;

  const std::shared_ptr<const ConfigState> config_;
  const std::unique_ptr<Stream> transport_;
  // Constant after the handshake.
  HandshakeResult handshake_result_;
  bool is_established_ = false;
  // It orders nothing: it only makes calls fail that could complete without the transport.
  std::atomic<bool> is_closed_ = false;

  Mutex read_mutex_;
  // `read_mutex_` guards these fields. `input_buffer_` changes only while `pending_input_` is
  // empty.
  std::vector<char> input_buffer_;
  bool was_input_buffer_filled_ = false;
  bool needs_input_ = false;  // Whether OpenSSL is known to have no complete record.
  bool is_at_end_ = false;

  Mutex write_mutex_;
  // `write_mutex_` guards these fields.
  std::string partial_record_;  // Plaintext that is gathered from several parts.
  std::string output_in_flight_;
  absl::Status write_error_;
  bool is_write_closed_ = false;

  Mutex ssl_mutex_;
  // `ssl_mutex_` guards these fields.
  std::string_view pending_input_;  // The part of `input_buffer_` that OpenSSL has not read.
  std::string output_;
  std::size_t unsent_alert_size_ = 0;  // The number of bytes that reads have added to `output_`.
  absl::Status fatal_error_;           // OpenSSL must not be called again after one.
  const OpenSslPtr<SSL> ssl_;
};

}  // namespace weft::net::tls::internal

#endif  // WEFT_NET_TLS_INTERNAL_SESSION_H_
