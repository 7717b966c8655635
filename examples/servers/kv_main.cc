#include "gflags/gflags.h"
#include "weft/examples/servers/kv.h"
#include "weft/examples/servers/server_main.h"

DEFINE_uint64(max_request_bytes, examples::KvOptions().max_request_bytes,
              "maximum size of a request");
DEFINE_string(timeout, "5m", "how long a client may be idle, or leave a reply unread");

int main(int argc, char** argv) {
  examples::ParseFlags(argc, argv, "a key-value server for Redis clients", "127.0.0.1:6379");
  examples::KvServer server;
  server.options = {.max_request_bytes = FLAGS_max_request_bytes,
                    .timeout = examples::ParseDurationFlag("timeout", FLAGS_timeout)};
  examples::ServeUntilSignal([&](weft::net::Conn& conn, const examples::Shutdown& shutdown) {
    server.Serve(conn, shutdown);
  });
}
