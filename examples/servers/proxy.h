#ifndef WEFT_EXAMPLES_SERVERS_PROXY_H_
#define WEFT_EXAMPLES_SERVERS_PROXY_H_

#include <chrono>
#include <string>

#include "weft/examples/servers/server.h"

namespace examples {

struct ProxyOptions {
  std::string backend;
  weft::Duration dial_timeout = std::chrono::seconds(10);
  weft::Duration idle_timeout = std::chrono::minutes(5);  // With no data in either direction.
};

// Forwards data and half-closes between `client` and a new connection to the backend.
void ServeProxy(const ProxyOptions& options, weft::net::Conn& client, const Shutdown& shutdown);

}  // namespace examples

#endif  // WEFT_EXAMPLES_SERVERS_PROXY_H_
