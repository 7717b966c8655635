// A program on the optional targets that have dependencies of their own.
#include <utility>

#include "weft/net/http/http.h"
#include "weft/net/tls/tls.h"
#include "weft/weft.h"

namespace http = weft::net::http;

int main() {
  return weft::Run([] {
    if (!weft::net::tls::ClientConfig::Create({.insecure_skip_verify = true}).ok()) return 1;
    http::Mux mux;
    mux.Handle("GET /",
               [](http::Request&, http::Response& response) { return response.Write("hi"); });
    auto [client, server] = weft::net::Pipe();
    if (!client.Write("GET / HTTP/1.0\r\n\r\n").ok()) return 1;
    if (!http::ServeStream(weft::Context::Background(), std::move(server), mux).ok()) return 1;
    return client.ReadAll(1000).value_or("").ends_with("\r\n\r\nhi") ? 0 : 1;
  });
}
