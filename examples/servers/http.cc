// An HTTP and HTTPS server on //net/http.

#include "weft/net/http/http.h"

#include <optional>
#include <string>
#include <utility>

#include "gflags/gflags.h"
#include "weft/examples/servers/server_main.h"
#include "weft/net/tls/tls.h"

namespace http = weft::net::http;
namespace tls = weft::net::tls;

DEFINE_uint64(max_header_bytes, http::ServerOptions().max_header_bytes,
              "maximum size of a request's header");
DEFINE_uint64(max_body_bytes, http::ServerOptions().max_body_bytes,
              "maximum size of a request's body");
DEFINE_string(timeout, "30s", "how long a client may be idle, or stall a request or a response");
DEFINE_string(cert, "", "PEM file of the certificate chain; with it the server speaks HTTPS");
DEFINE_string(key, "", "PEM file of the private key");

namespace {

http::Mux MakeRoutes() {
  http::Mux mux;
  mux.Handle("GET /{$}", [](http::Request& /*request*/, http::Response& response) {
    return response.Write("Hello, world!\n");
  });
  mux.Handle("GET /hello/{name}", [](http::Request& request, http::Response& response) {
    return response.WriteV({"Hello, ", request.GetPathValue("name"), "!\n"});
  });
  mux.Handle("POST /echo", [](http::Request& request, http::Response& response) {
    response.SetHeader("Content-Type", "application/octet-stream");
    return weft::net::Copy(response, request.body());
  });
  return mux;
}

std::optional<tls::ServerConfig> LoadTlsConfig() {
  examples::RequireFlag(FLAGS_cert.empty() == FLAGS_key.empty(), "give both --cert and --key");
  if (FLAGS_cert.empty()) return std::nullopt;
  auto config = tls::ServerConfig::Load(FLAGS_cert, FLAGS_key, {.alpn_protocols = {"http/1.1"}});
  examples::RequireFlag(config.ok(), std::string(config.status().message()));
  return *std::move(config);
}

}  // namespace

int main(int argc, char** argv) {
  examples::ParseFlags(argc, argv, "an HTTP/1.1 server that says hello", "127.0.0.1:8080");
  const weft::Duration timeout = examples::ParseDurationFlag("timeout", FLAGS_timeout);
  const std::optional<tls::ServerConfig> tls_config = LoadTlsConfig();
  examples::ListenUntilSignal([&](const weft::Context& stop, weft::net::Listener& listener,
                                  const examples::ServerOptions& options) {
    return http::Serve(stop, listener, MakeRoutes(),
                       {.tls = tls_config ? &*tls_config : nullptr,
                        .max_connections = options.max_connections,
                        .max_header_bytes = FLAGS_max_header_bytes,
                        .max_body_bytes = FLAGS_max_body_bytes,
                        .header_timeout = timeout,
                        .body_timeout = timeout,
                        .idle_timeout = timeout,
                        .grace_period = options.grace_period});
  });
}
