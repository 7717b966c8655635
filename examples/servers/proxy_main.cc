#include "gflags/gflags.h"
#include "weft/examples/servers/proxy.h"
#include "weft/examples/servers/server_main.h"

DEFINE_string(backend, "", "host:port to forward connections to");
DEFINE_string(dial_timeout, "10s", "timeout for connecting to the backend");
DEFINE_string(idle_timeout, "5m", "resets a connection that has been idle for this long");

int main(int argc, char** argv) {
  examples::ParseFlags(argc, argv, "a TCP proxy: proxy --backend=127.0.0.1:8080", "127.0.0.1:8000");
  examples::RequireFlag(FLAGS_backend.find(':') != std::string::npos,
                        "--backend=host:port is required");
  const examples::ProxyOptions options = {
      .backend = FLAGS_backend,
      .dial_timeout = examples::ParseDurationFlag("dial_timeout", FLAGS_dial_timeout),
      .idle_timeout = examples::ParseDurationFlag("idle_timeout", FLAGS_idle_timeout)};
  examples::ServeUntilSignal([&](weft::net::Conn& client, const examples::Shutdown& shutdown) {
    ServeProxy(options, client, shutdown);
  });
}
