#include "weft/net/tls/config.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/net/conn.h"
#include "weft/net/tls/conn.h"
#include "weft/net/tls/internal/openssl.h"

namespace weft::net::tls {
namespace {

using internal::CheckAllocation;
using internal::ConfigState;
using internal::OpenSslPtr;
using internal::ParsedCertificate;
using internal::TakeErrorReason;

// A bundle of all public authorities has about 200 KiB.
constexpr std::size_t kMaxPemSize = 16 << 20;
// The TLS 1.2 suites with forward secrecy and authenticated encryption. All of TLS 1.3's have both.
constexpr const char* kTls12CipherSuites = "ECDHE+AESGCM:ECDHE+CHACHA20";

absl::Status MakeOptionError(std::string_view option, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("TLS option ", option, ": ", cause));
}

OpenSslPtr<BIO> OpenPem(const std::string& pem) {
  const int size = static_cast<int>(std::min<std::size_t>(pem.size(), INT_MAX));
  return CheckAllocation(BIO_new_mem_buf(pem.data(), size));
}

// OpenSSL's default callback prompts on the terminal.
int RefusePassword(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
  return -1;
}

absl::StatusOr<OpenSslPtr<STACK_OF(X509)>> ParseCertificates(const std::string& pem,
                                                             std::string_view option) {
  const OpenSslPtr<BIO> input = OpenPem(pem);
  auto certificates = CheckAllocation(sk_X509_new_null());
  ERR_clear_error();
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, &RefusePassword, nullptr)) {
    WEFT_CHECK(sk_X509_push(certificates.get(), certificate) > 0);
  }
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const std::string reason = TakeErrorReason();
  if (!is_at_end) return MakeOptionError(option, "a certificate is malformed: " + reason);
  if (sk_X509_num(certificates.get()) == 0) {
    return MakeOptionError(option, "the text contains no certificate in PEM format");
  }
  return certificates;
}

// `object` is an SSL_CTX or an SSL, and `use` is its function that sets the certificate.
template <class T, class F>
bool UseCertificate(F use, T* object, const ParsedCertificate& certificate) {
  return use(object, certificate.leaf.get(), certificate.private_key.get(),
             certificate.intermediates.get(), /*override=*/1) == 1;
}

// The first certificate that is added becomes the default.
absl::Status AddCertificate(ConfigState& state, const Certificate& certificate,
                            std::string_view option) {
  auto chain = ParseCertificates(certificate.chain_pem, absl::StrCat(option, ".chain_pem"));
  if (!chain.ok()) return chain.status();
  ParsedCertificate& parsed = state.certificates.emplace_back();
  parsed.leaf.reset(sk_X509_shift(chain->get()));
  parsed.intermediates = *std::move(chain);
  parsed.private_key.reset(PEM_read_bio_PrivateKey(OpenPem(certificate.private_key_pem).get(),
                                                   nullptr, &RefusePassword, nullptr));
  ERR_clear_error();
  if (parsed.private_key == nullptr) {
    return MakeOptionError(absl::StrCat(option, ".private_key_pem"),
                           "the text contains no unencrypted private key in PEM format");
  }
  SSL_CTX* const ssl_context = state.ssl_context.get();
  // Using the certificate checks that the key matches it and is strong enough.
  const bool is_valid = state.certificates.size() == 1
                            ? UseCertificate(SSL_CTX_use_cert_and_key, ssl_context, parsed)
                            : UseCertificate(SSL_use_cert_and_key,
                                             CheckAllocation(SSL_new(ssl_context)).get(), parsed);
  return is_valid ? absl::OkStatus() : MakeOptionError(option, TakeErrorReason());
}

absl::Status AddAuthorities(SSL_CTX* ssl_context, const std::string& pem, std::string_view option) {
  const auto authorities = ParseCertificates(pem, option);
  if (!authorities.ok()) return authorities.status();
  for (int i = 0; i < sk_X509_num(authorities->get()); ++i) {
    X509* const authority = sk_X509_value(authorities->get(), i);
    // A server sends the names of its authorities, so that a client can choose its certificate.
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl_context), authority) != 1 ||
        SSL_CTX_add_client_CA(ssl_context, authority) != 1) {
      return MakeOptionError(option, TakeErrorReason());
    }
  }
  // An intermediate certificate in `pem` is trusted without its root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl_context), X509_V_FLAG_PARTIAL_CHAIN);
  return absl::OkStatus();
}

// Applies the settings that clients and servers share.
absl::StatusOr<std::shared_ptr<ConfigState>> CreateConfigState(
    const SSL_METHOD* method, std::span<const std::string> alpn_protocols,
    Duration handshake_timeout) {
  if (handshake_timeout <= Duration(0)) {
    return MakeOptionError("handshake_timeout", "it must be positive");
  }
  auto state = std::make_shared<ConfigState>();
  state->handshake_timeout = handshake_timeout;
  for (const std::string& protocol : alpn_protocols) {
    if (protocol.empty() || protocol.size() > UCHAR_MAX) {
      return MakeOptionError("alpn_protocols", "each name must have from 1 to 255 bytes");
    }
    state->alpn_list += static_cast<char>(protocol.size());
    state->alpn_list += protocol;
  }
  state->ssl_context = CheckAllocation(SSL_CTX_new(method));
  SSL_CTX* const ssl_context = state->ssl_context.get();
  // The system's configuration file may have set a higher minimum.
  if (SSL_CTX_get_min_proto_version(ssl_context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(ssl_context, TLS1_2_VERSION);
  }
  SSL_CTX_set_cipher_list(ssl_context, kTls12CipherSuites);
  // Renegotiation would make a write depend on a read.
  SSL_CTX_set_options(ssl_context, SSL_OP_NO_RENEGOTIATION);
  // Sessions resume through tickets, which take no memory on the server.
  SSL_CTX_set_session_cache_mode(ssl_context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_read_ahead(ssl_context, 1);
  return state;
}

const unsigned char* GetAlpnBytes(const ConfigState& state) {
  return reinterpret_cast<const unsigned char*>(state.alpn_list.data());
}

// OpenSSL calls the next three functions during a server's handshake.

int SelectProtocol(SSL* /*ssl*/, const unsigned char** selected, unsigned char* selected_size,
                   const unsigned char* offered, unsigned int offered_size, void* config_state) {
  const auto& state = *static_cast<const ConfigState*>(config_state);
  const int result =
      SSL_select_next_proto(const_cast<unsigned char**>(selected), selected_size,
                            GetAlpnBytes(state), state.alpn_list.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

// OpenSSL stores the name in the session only if this callback accepts it.
int AcceptServerName(SSL* /*ssl*/, int* /*alert*/, void* /*data*/) { return SSL_TLSEXT_ERR_OK; }

int SelectCertificate(SSL* ssl, void* config_state) {
  const char* const name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (name == nullptr) return 1;
  for (const auto& certificate : static_cast<const ConfigState*>(config_state)->certificates) {
    if (X509_check_host(certificate.leaf.get(), name, 0, 0, nullptr) != 1) continue;
    SSL_certs_clear(ssl);  // The default would otherwise stay in use if its key has another type.
    return UseCertificate(SSL_use_cert_and_key, ssl, certificate) ? 1 : 0;
  }
  return 1;
}

}  // namespace

absl::StatusOr<std::string> ReadPemFile(std::string_view path) {
  const std::string prefix = absl::StrCat("read ", path);
  const int fd = open(std::string(path).c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, prefix);
  absl::StatusOr<net::Conn> file = net::Conn::Adopt(fd);
  if (!file.ok()) close(fd);
  absl::StatusOr<std::string> pem = file.ok() ? file->ReadAll(kMaxPemSize) : file.status();
  if (pem.ok()) return pem;
  return absl::Status(pem.status().code(), absl::StrCat(prefix, ": ", pem.status().message()));
}

absl::StatusOr<Certificate> LoadCertificate(std::string_view chain_path,
                                            std::string_view private_key_path) {
  absl::StatusOr<std::string> chain = ReadPemFile(chain_path);
  if (!chain.ok()) return chain.status();
  absl::StatusOr<std::string> private_key = ReadPemFile(private_key_path);
  if (!private_key.ok()) return private_key.status();
  return Certificate{.chain_pem = *std::move(chain), .private_key_pem = *std::move(private_key)};
}

ssl_ctx_st* Config::native_handle() const { return state()->ssl_context.get(); }

const std::shared_ptr<const ConfigState>& Config::state() const {
  if (state_ == nullptr) {
    weft::internal::Fatal("a TLS configuration was used after it had been moved from");
  }
  return state_;
}

absl::StatusOr<ServerConfig> ServerConfig::Create(const ServerOptions& options) {
  if (options.certificates.empty()) {
    return MakeOptionError("certificates", "a server needs at least one");
  }
  const auto created =
      CreateConfigState(TLS_server_method(), options.alpn_protocols, options.handshake_timeout);
  if (!created.ok()) return created.status();
  ConfigState& state = **created;
  SSL_CTX* const ssl_context = state.ssl_context.get();
  for (std::size_t i = 0; i < options.certificates.size(); ++i) {
    absl::Status status =
        AddCertificate(state, options.certificates[i], absl::StrCat("certificates[", i, "]"));
    if (!status.ok()) return status;
  }
  if (options.client_ca_pem.has_value()) {
    absl::Status status = AddAuthorities(ssl_context, *options.client_ca_pem, "client_ca_pem");
    if (!status.ok()) return status;
    SSL_CTX_set_verify(ssl_context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  // Resumption with a client certificate requires an id. Each SSL_CTX has its own ticket keys, so
  // configurations cannot resume each other's sessions although they share the id.
  constexpr unsigned char kSessionIdContext = 1;
  SSL_CTX_set_session_id_context(ssl_context, &kSessionIdContext, sizeof(kSessionIdContext));
  SSL_CTX_set_num_tickets(ssl_context, 1);
  SSL_CTX_set_tlsext_servername_callback(ssl_context, &AcceptServerName);
  if (state.certificates.size() > 1) SSL_CTX_set_cert_cb(ssl_context, &SelectCertificate, &state);
  if (!state.alpn_list.empty()) SSL_CTX_set_alpn_select_cb(ssl_context, &SelectProtocol, &state);
  return ServerConfig(*created);
}

absl::StatusOr<ServerConfig> ServerConfig::Load(std::string_view chain_path,
                                                std::string_view private_key_path,
                                                ServerOptions options) {
  absl::StatusOr<Certificate> certificate = LoadCertificate(chain_path, private_key_path);
  if (!certificate.ok()) return certificate.status();
  options.certificates.insert(options.certificates.begin(), *std::move(certificate));
  return Create(options);
}

absl::StatusOr<std::unique_ptr<Stream>> ServerConfig::WrapStream(const Context& context,
                                                                 AnyStream transport) const {
  absl::StatusOr<Conn> conn = Conn::Server(context, std::move(transport), *this);
  if (!conn.ok()) return conn.status();
  return std::make_unique<Conn>(*std::move(conn));
}

absl::StatusOr<ClientConfig> ClientConfig::Create(const ClientOptions& options) {
  const auto created =
      CreateConfigState(TLS_client_method(), options.alpn_protocols, options.handshake_timeout);
  if (!created.ok()) return created.status();
  ConfigState& state = **created;
  SSL_CTX* const ssl_context = state.ssl_context.get();
  if (options.certificate.has_value()) {
    absl::Status status = AddCertificate(state, *options.certificate, "certificate");
    if (!status.ok()) return status;
  }
  if (options.root_ca_pem.has_value()) {
    absl::Status status = AddAuthorities(ssl_context, *options.root_ca_pem, "root_ca_pem");
    if (!status.ok()) return status;
  } else if (!options.insecure_skip_verify) {
    SSL_CTX_set_default_verify_paths(ssl_context);
  }
  if (!options.insecure_skip_verify) SSL_CTX_set_verify(ssl_context, SSL_VERIFY_PEER, nullptr);
  // Unlike the others, this function returns 0 on success.
  if (SSL_CTX_set_alpn_protos(ssl_context, GetAlpnBytes(state), state.alpn_list.size()) != 0) {
    return MakeOptionError("alpn_protocols", TakeErrorReason());
  }
  return ClientConfig(*created);
}

const ClientConfig& ClientConfig::GetDefault() {
  static const absl::NoDestructor<ClientConfig> kDefault(Create({}).value());
  return *kDefault;
}

}  // namespace weft::net::tls
