// The settings that TLS connections share. Creating a configuration is slow, so create one and use
// it for every connection. It is cheap to copy, and any number of goroutines may use it at once.

#ifndef WEFT_NET_TLS_CONFIG_H_
#define WEFT_NET_TLS_CONFIG_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "weft/base/time.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

struct ssl_ctx_st;  // OpenSSL's SSL_CTX.

namespace weft::net::tls {
namespace internal {
struct ConfigState;
}  // namespace internal

struct Certificate {
  std::string chain_pem;        // The leaf certificate, and then any intermediates.
  std::string private_key_pem;  // It must not be encrypted.
};

// Returns the contents of a file of certificates or keys.
absl::StatusOr<std::string> ReadPemFile(std::string_view path);
// Reads both files, which may be the same.
absl::StatusOr<Certificate> LoadCertificate(std::string_view chain_path,
                                            std::string_view private_key_path);

struct ServerOptions {
  // The server presents the first certificate that is valid for the name that the client requests
  // by SNI, or else the first of all.
  std::vector<Certificate> certificates = {};
  // The application protocols, in order of preference. The handshake fails if both sides list
  // protocols and they have none in common.
  std::vector<std::string> alpn_protocols = {};
  // If set, each client must present a certificate that one of these authorities has issued.
  std::optional<std::string> client_ca_pem = {};
  Duration handshake_timeout = std::chrono::seconds(10);
};

struct ClientOptions {
  // The authorities to trust. The default is OpenSSL's store, which the environment variables
  // SSL_CERT_FILE and SSL_CERT_DIR override.
  std::optional<std::string> root_ca_pem = {};
  // The certificate to present if the server requests one.
  std::optional<Certificate> certificate = {};
  std::vector<std::string> alpn_protocols = {};
  // Accepts any certificate, so anyone on the network path can read and change the data.
  bool insecure_skip_verify = false;
  Duration handshake_timeout = std::chrono::seconds(10);
};

// The base class of ServerConfig and ClientConfig. Using a moved-from object is a fatal error.
class Config {
 public:
  // For settings that the options lack. Change them before the first connection.
  ssl_ctx_st* native_handle() const;

  // This method is internal to weft.
  const std::shared_ptr<const internal::ConfigState>& state() const;

 protected:
  explicit Config(std::shared_ptr<const internal::ConfigState> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<const internal::ConfigState> state_;
};

class ServerConfig final : public Config, public Handshaker {
 public:
  // Returns InvalidArgument, with the option's name, if `options` is invalid.
  static absl::StatusOr<ServerConfig> Create(const ServerOptions& options);
  // Calls Create, with the certificate from these files before those of `options`.
  static absl::StatusOr<ServerConfig> Load(std::string_view chain_path,
                                           std::string_view private_key_path,
                                           ServerOptions options = {});

  // Calls Conn::Server.
  absl::StatusOr<std::unique_ptr<Stream>> WrapStream(const Context& context,
                                                     AnyStream transport) const override;

 private:
  using Config::Config;
};

class ClientConfig final : public Config {
 public:
  // Returns InvalidArgument, with the option's name, if `options` is invalid.
  static absl::StatusOr<ClientConfig> Create(const ClientOptions& options);
  // Returns the process's configuration with the default options.
  static const ClientConfig& GetDefault();

 private:
  using Config::Config;
};

}  // namespace weft::net::tls

#endif  // WEFT_NET_TLS_CONFIG_H_
