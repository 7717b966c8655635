// The accept loop that the example servers share, with a connection limit and graceful shutdown.

#ifndef WEFT_EXAMPLES_SERVERS_SERVER_H_
#define WEFT_EXAMPLES_SERVERS_SERVER_H_

#include <chrono>
#include <functional>
#include <string_view>

#include "weft/net/net.h"
#include "weft/weft.h"

namespace examples {

// The two phases of a graceful shutdown, as one connection sees them.
struct Shutdown {
  weft::Context begun;   // Ends when the handler must stop accepting new requests.
  weft::Context forced;  // Ends when the grace period is over and the handler must return.
};

// Serves one connection. The connection is closed when the handler returns.
using Handler = std::function<void(weft::net::Conn& conn, const Shutdown& shutdown)>;

struct ServerOptions {
  int max_connections = 10'000;  // Further clients wait in the listen backlog.
  weft::Duration grace_period = std::chrono::seconds(5);
};

// Runs `handler` in a goroutine for each connection until `stop` ends. Then it closes the listener,
// and returns once every handler has returned.
void Serve(const weft::Context& stop, weft::net::Listener& listener, const ServerOptions& options,
           const Handler& handler);

// Writes `final_bytes`, shuts down the write side, and then briefly discards incoming data. Closing
// with unread data would reset the connection, and the peer might never receive `final_bytes`.
void WriteAndLinger(weft::net::Conn& conn, const weft::Context& context,
                    std::string_view final_bytes);

}  // namespace examples

#endif  // WEFT_EXAMPLES_SERVERS_SERVER_H_
