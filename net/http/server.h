#ifndef WEFT_NET_HTTP_SERVER_H_
#define WEFT_NET_HTTP_SERVER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "weft/base/time.h"
#include "weft/net/http/handler.h"
#include "weft/net/listener.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net::http {

// Duration::max() disables a timeout. No timeout limits how long a handler runs.
struct ServerOptions {
  // For HTTPS, a tls::ServerConfig that outlives the server.
  const Handshaker* tls = nullptr;

  // Further clients wait in the listener's backlog.
  int max_connections = 10'000;
  // The limit on a request line and its header fields together. Beyond it the status is 414 or 431.
  std::size_t max_header_bytes = 16 << 10;
  // The limit on a request's body. Beyond it the status is 413.
  std::uint64_t max_body_bytes = 1 << 20;

  // The time from a request's first byte to the end of its header, after which the status is 408.
  // For a connection's first request it starts at the accept, and includes the TLS handshake.
  Duration header_timeout = std::chrono::seconds(10);
  // How long the server waits for the client to send or to receive each 64 KiB of a body.
  Duration body_timeout = std::chrono::seconds(30);
  // How long a connection stays open between requests.
  Duration idle_timeout = std::chrono::seconds(120);
  // How long requests in progress may continue after `stop` has ended.
  Duration grace_period = std::chrono::seconds(5);

  // Receives the failures of handlers and of Accept, but not those that a client causes. It is
  // called from many goroutines at once. The default prints a line to standard error.
  std::function<void(const absl::Status& error)> on_error = nullptr;
};

// Serves each connection of `listener` on a new goroutine, until `stop` ends. Then it shuts down
// gracefully: it closes `listener` and the idle connections, and lets requests in progress finish.
// After the grace period it ends their contexts and resets their connections. It returns once every
// handler has returned.
//
// The result is ok after a graceful shutdown, DeadlineExceeded if the grace period was too short,
// InvalidArgument for invalid `options`, or the error with which `listener` failed permanently.
absl::Status Serve(const Context& stop, Listener& listener, HandlerRef handler,
                   const ServerOptions& options = {});

// Listens on the TCP `address`, and calls Serve.
absl::Status ListenAndServe(const Context& stop, std::string_view address, HandlerRef handler,
                            const ServerOptions& options = {});

// Like Serve, for one connection of any type. It also returns when the connection ends.
absl::Status ServeStream(const Context& stop, AnyStream stream, HandlerRef handler,
                         const ServerOptions& options = {});

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_SERVER_H_
