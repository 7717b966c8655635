#include "weft/net/tls/internal/session.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/scheduler/go.h"

namespace weft::net::tls::internal {
namespace {

using absl::StatusCode;

constexpr std::size_t kMaxRecordSize = SSL3_RT_MAX_PLAIN_LENGTH;
// The input buffer doubles when a read fills it.
constexpr std::size_t kMinInputBufferSize = 4 << 10;
constexpr std::size_t kMaxInputBufferSize = 32 << 10;
// A long write is passed to the transport after each batch of this much plaintext.
constexpr std::size_t kWriteBatchSize = 4 * kMaxRecordSize;
// An upper bound on the bytes that encryption adds to a batch.
constexpr std::size_t kMaxBatchOverhead = 1 << 10;
// A larger output buffer is freed after use, so that idle connections stay small.
constexpr std::size_t kMaxRetainedOutputSize = kMaxRecordSize + kMaxBatchOverhead;
// Limits the memory that a peer can use by causing alerts that it does not read.
constexpr std::size_t kMaxUnsentAlertSize = 4 << 10;
// Limits the wait for buffer space for an alert. This is Go's value.
constexpr std::chrono::seconds kAlertTimeout(5);

std::string GetPeerSubject(const SSL* ssl) {
  const X509* const certificate = SSL_get0_peer_certificate(ssl);
  if (certificate == nullptr) return {};
  const OpenSslPtr<BIO> output = CheckAllocation(BIO_new(BIO_s_mem()));
  X509_NAME_print_ex(output.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  char* data = nullptr;
  const std::size_t size = BIO_get_mem_data(output.get(), &data);
  return std::string(std::string_view(data, size));
}

HandshakeResult GetHandshakeResult(const SSL* ssl) {
  const unsigned char* protocol = nullptr;
  unsigned int protocol_size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &protocol_size);
  const char* const server_name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  return {.alpn_protocol = std::string(protocol, protocol + protocol_size),
          .server_name = server_name == nullptr ? "" : server_name,
          .peer_subject = GetPeerSubject(ssl)};
}

// Sets the name that the certificate must match, and the name to send by SNI. Returns false if
// `name` is invalid.
bool SetServerName(SSL* ssl, std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  // OpenSSL accepts any certificate for an empty name, and any subdomain after a leading dot.
  if (name.empty() || name.starts_with('.') || name.contains('\0')) return false;
  X509_VERIFY_PARAM* const parameters = SSL_get0_param(ssl);
  // RFC 6066 forbids sending an IP address by SNI. A certificate contains no IPv6 zone.
  const std::string ip_address(name.substr(0, name.find('%')));
  if (X509_VERIFY_PARAM_set1_ip_asc(parameters, ip_address.c_str()) == 1) return true;
  X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const std::string host(name);
  return X509_VERIFY_PARAM_set1_host(parameters, host.c_str(), host.size()) == 1 &&
         SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
}

// Returns a guard that holds `mutex`, unless `context` ends first.
std::unique_lock<Mutex> LockUnlessDone(Mutex& mutex, const Context& context) {
  if (context.done() || !mutex.lock(context).ok()) return {};
  return {mutex, std::adopt_lock};
}

}  // namespace

const BIO_METHOD* Session::GetBioMethod() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weft");
    WEFT_CHECK(method != nullptr);
    BIO_meth_set_read_ex(method, [](BIO* bio, char* data, std::size_t size, std::size_t* count) {
      std::string_view& input = static_cast<Session*>(BIO_get_data(bio))->pending_input_;
      *count = input.copy(data, size);
      input.remove_prefix(*count);
      BIO_clear_retry_flags(bio);
      if (*count == 0) BIO_set_retry_read(bio);
      return *count == 0 ? 0 : 1;
    });
    BIO_meth_set_write_ex(method,
                          [](BIO* bio, const char* data, std::size_t size, std::size_t* count) {
                            static_cast<Session*>(BIO_get_data(bio))->output_.append(data, size);
                            *count = size;
                            return 1;
                          });
    BIO_meth_set_ctrl(method, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return method;
  }();
  return kMethod;
}

Session::Session(std::shared_ptr<const ConfigState> config, std::unique_ptr<Stream> transport)
    : config_(std::move(config)),
      transport_(std::move(transport)),
      input_buffer_(kMinInputBufferSize),
      ssl_(CheckAllocation(SSL_new(config_->ssl_context.get()))) {
  BIO* const bio = CheckAllocation(BIO_new(GetBioMethod())).release();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

Session::~Session() {
  if (is_established_ && !is_closed_.load(std::memory_order_relaxed)) Close().IgnoreError();
}

absl::Status Session::RunClientHandshake(const Context& context, std::string_view server_name) {
  if (!SetServerName(ssl_.get(), server_name)) {
    ERR_clear_error();
    return MakeError(StatusCode::kInvalidArgument, "handshake with",
                     absl::StrCat("the server name '", absl::CEscape(server_name),
                                  "' is neither a host name nor an IP address"));
  }
  SSL_set_connect_state(ssl_.get());
  return RunHandshake(context);
}

absl::Status Session::RunServerHandshake(const Context& context) {
  SSL_set_accept_state(ssl_.get());
  return RunHandshake(context);
}

absl::Status Session::RunHandshake(const Context& context) {
  const CancelScope timeout(context, config_->handshake_timeout);
  absl::Status status = ExchangeHandshakeRecords(timeout.context());
  if (!status.ok()) {
    if (!absl::IsDeadlineExceeded(status) || context.done() || !timeout.context().done()) {
      return status;
    }
    return MakeError(StatusCode::kDeadlineExceeded, "handshake with", "handshake_timeout exceeded");
  }
  handshake_result_ = GetHandshakeResult(ssl_.get());
  is_established_ = true;
  return absl::OkStatus();
}

absl::Status Session::ExchangeHandshakeRecords(const Context& context) {
  constexpr std::string_view kOperation = "handshake with";
  SSL* const ssl = ssl_.get();
  for (;;) {
    const absl::StatusOr<SslResult> result =
        CallSsl(kOperation, [&] { return SSL_do_handshake(ssl); });
    if (!result.ok()) {
      SendOutput(context).IgnoreError();  // This sends the alert.
      return result.status();
    }
    if (*result == SslResult::kPeerClosed) {
      return MakeError(StatusCode::kUnavailable, kOperation, "the peer closed the connection");
    }
    if (*result == SslResult::kDone) {
      // A TLS 1.3 server's last output is its session ticket, which goes with the first write. A
      // client that only writes would otherwise close with unread data, and reset the connection.
      const bool is_ticket = SSL_is_server(ssl) == 1 && SSL_version(ssl) >= TLS1_3_VERSION;
      return is_ticket ? absl::OkStatus() : SendOutput(context);
    }
    absl::Status status = SendOutput(context);
    if (status.ok()) status = ReceiveInput(context, kOperation);
    if (!status.ok()) return status;
  }
}

absl::StatusOr<Session::SslResult> Session::CallSsl(std::string_view operation,
                                                    absl::FunctionRef<int()> call) {
  const std::lock_guard lock(ssl_mutex_);
  if (!fatal_error_.ok()) return fatal_error_;
  // SSL_get_error would mistake an earlier error on this thread for one of this call.
  if (ERR_peek_error() != 0) ERR_clear_error();
  const int result = call();
  if (result > 0) return SslResult::kDone;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return SslResult::kNeedsInput;
  if (error == SSL_ERROR_ZERO_RETURN) return SslResult::kPeerClosed;

  const int reason_code = ERR_GET_REASON(ERR_peek_last_error());
  std::string reason = TakeErrorReason();
  StatusCode code = StatusCode::kUnavailable;
  if (reason_code == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    code = StatusCode::kUnauthenticated;
    reason = absl::StrCat("the peer's certificate is not trusted: ",
                          X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get())));
  } else if (reason_code == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) {
    code = StatusCode::kUnauthenticated;
  }
  fatal_error_ = MakeError(code, operation, reason);
  return fatal_error_;
}

absl::StatusOr<std::size_t> Session::Read(const Context& context, std::span<char> buffer) {
  constexpr std::string_view kOperation = "read from";
  const std::unique_lock lock = LockUnlessDone(read_mutex_, context);
  if (!lock) return MakeError(context.status().code(), kOperation, context.status().message());
  if (is_closed_.load(std::memory_order_relaxed)) {
    return MakeError(StatusCode::kCancelled, kOperation, "closed");
  }
  while (!buffer.empty() && !is_at_end_) {
    if (needs_input_) {
      if (absl::Status status = ReceiveInput(context, kOperation); !status.ok()) return status;
    }
    std::size_t size = 0;
    bool has_alerts = false;
    const absl::StatusOr<SslResult> result = CallSsl(kOperation, [&] {
      const std::size_t old_output_size = output_.size();
      const int read_result = SSL_read_ex(ssl_.get(), buffer.data(), buffer.size(), &size);
      unsent_alert_size_ += output_.size() - old_output_size;
      has_alerts = unsent_alert_size_ > 0;
      // Knowing this saves the next Read a call that could only ask for input.
      needs_input_ = read_result > 0 && pending_input_.empty() && SSL_has_pending(ssl_.get()) == 0;
      return read_result;
    });
    absl::Status alert_status = has_alerts ? SendAlerts(context) : absl::OkStatus();
    if (!result.ok()) return result.status();
    if (*result == SslResult::kDone) return size;
    if (!alert_status.ok()) return alert_status;
    needs_input_ = true;
    is_at_end_ = *result == SslResult::kPeerClosed;
  }
  return 0;
}

absl::Status Session::ReceiveInput(const Context& context, std::string_view operation) {
  if (std::exchange(was_input_buffer_filled_, false)) {
    input_buffer_.resize(std::min(2 * input_buffer_.size(), kMaxInputBufferSize));
  }
  const absl::StatusOr<std::size_t> size = transport_->Read(context, input_buffer_);
  if (!size.ok()) return size.status();
  if (*size == 0) {
    return MakeError(StatusCode::kUnavailable, operation,
                     "the peer closed the connection without a close_notify alert");
  }
  was_input_buffer_filled_ = *size == input_buffer_.size();
  needs_input_ = false;
  const std::lock_guard lock(ssl_mutex_);
  pending_input_ = {input_buffer_.data(), *size};
  return absl::OkStatus();
}

absl::Status Session::SendAlerts(const Context& context) {
  // Waiting for a blocked write could deadlock with a peer that is also writing. The next write or
  // read sends the alerts instead.
  if (const std::unique_lock lock(write_mutex_, std::try_to_lock); lock) {
    const CancelScope timeout(context, kAlertTimeout);
    SendOutput(timeout.context()).IgnoreError();  // The next write reports a failure.
  }
  const std::lock_guard lock(ssl_mutex_);
  if (unsent_alert_size_ > kMaxUnsentAlertSize) {
    fatal_error_.Update(MakeError(StatusCode::kUnavailable, "read from",
                                  "the peer causes alerts and does not read them"));
  }
  return fatal_error_;
}

absl::Status Session::Write(const Context& context, absl::Span<const std::string_view> parts,
                            std::size_t& bytes_written) {
  constexpr std::string_view kOperation = "write to";
  const std::unique_lock lock = LockUnlessDone(write_mutex_, context);
  if (!lock) return MakeError(context.status().code(), kOperation, context.status().message());
  if (is_closed_.load(std::memory_order_relaxed)) {
    return MakeError(StatusCode::kCancelled, kOperation, "closed");
  }
  if (is_write_closed_) {
    return MakeError(StatusCode::kFailedPrecondition, kOperation, "CloseWrite has been called");
  }
  std::size_t remaining_size = 0;
  for (const std::string_view part : parts) remaining_size += part.size();
  std::size_t batch_size = 0;
  for (std::string_view part : parts) {
    while (!part.empty() && write_error_.ok()) {
      std::string_view plaintext = part.substr(0, kMaxRecordSize - partial_record_.size());
      part.remove_prefix(plaintext.size());
      remaining_size -= plaintext.size();
      const bool is_record_complete =
          remaining_size == 0 || partial_record_.size() + plaintext.size() == kMaxRecordSize;
      if (!is_record_complete || !partial_record_.empty()) plaintext = partial_record_ += plaintext;
      if (!is_record_complete) continue;

      write_error_ = EncryptRecord(plaintext);
      batch_size += plaintext.size();
      partial_record_.clear();
      if ((remaining_size == 0 || batch_size >= kWriteBatchSize) && SendOutput(context).ok()) {
        bytes_written += std::exchange(batch_size, 0);
      }
    }
  }
  return write_error_;
}

absl::Status Session::EncryptRecord(std::string_view plaintext) {
  const absl::StatusOr<SslResult> result = CallSsl("write to", [&] {
    if (plaintext.size() == kMaxRecordSize) output_.reserve(kWriteBatchSize + kMaxBatchOverhead);
    std::size_t size = 0;
    return SSL_write_ex(ssl_.get(), plaintext.data(), plaintext.size(), &size);
  });
  if (!result.ok() || *result == SslResult::kDone) return result.status();
  return MakeError(StatusCode::kUnavailable, "write to",
                   "the peer has not completed a handshake message");
}

absl::Status Session::SendOutput(const Context& context) {
  {
    const std::lock_guard lock(ssl_mutex_);
    output_.swap(output_in_flight_);
    unsent_alert_size_ = 0;
  }
  if (write_error_.ok() && !output_in_flight_.empty()) {
    write_error_ = transport_->Write(context, output_in_flight_);
  }
  output_in_flight_.clear();
  if (output_in_flight_.capacity() > kMaxRetainedOutputSize) output_in_flight_.shrink_to_fit();
  return write_error_;
}

absl::Status Session::SendCloseNotify() {
  if (std::exchange(is_write_closed_, true) || !write_error_.ok()) return write_error_;
  // SSL_shutdown returns 0 if the peer has not sent its own alert yet.
  write_error_ =
      CallSsl("shut down", [&] { return SSL_shutdown(ssl_.get()) >= 0 ? 1 : -1; }).status();
  transport_->SetWriteDeadline(Now() + kAlertTimeout);
  return SendOutput(Context::Background());
}

absl::Status Session::CloseWrite() {
  const std::lock_guard lock(write_mutex_);
  if (is_closed_.load(std::memory_order_relaxed)) {
    return MakeError(StatusCode::kCancelled, "shut down", "closed");
  }
  return SendCloseNotify();
}

absl::Status Session::Close() {
  if (!is_closed_.exchange(true, std::memory_order_relaxed)) {
    // The alert cannot be delivered if the peer has closed first, which is not an error.
    if (const std::unique_lock lock(write_mutex_, std::try_to_lock); lock) {
      SendCloseNotify().IgnoreError();
    }
  }
  absl::Status status = transport_->Close();
  WaitForCallsInProgress();
  return status;
}

void Session::Abort() {
  is_closed_.store(true, std::memory_order_relaxed);
  transport_->Abort();
  WaitForCallsInProgress();
}

void Session::WaitForCallsInProgress() {
  const std::lock_guard read_lock(read_mutex_);
  const std::lock_guard write_lock(write_mutex_);
}

absl::Status Session::MakeError(StatusCode code, std::string_view operation,
                                std::string_view cause) const {
  const std::string peer = transport_->remote_address();
  return {code,
          absl::StrCat("TLS ", operation, " ", peer.empty() ? "a stream" : peer, ": ", cause)};
}

}  // namespace weft::net::tls::internal
