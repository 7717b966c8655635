#ifndef WEFT_EXAMPLES_SERVERS_KV_H_
#define WEFT_EXAMPLES_SERVERS_KV_H_

#include <chrono>
#include <cstddef>

#include "weft/examples/servers/kv_store.h"
#include "weft/examples/servers/server.h"

namespace examples {

struct KvOptions {
  std::size_t max_request_bytes = 1 << 20;
  // The timeout for each read and each write. A subscribed client has no timeout for reads.
  weft::Duration timeout = std::chrono::minutes(5);
};

struct KvServer {
  // Serves Redis's protocol: PING, ECHO, GET, SET, INCR, DEL, PUBLISH, SUBSCRIBE, UNSUBSCRIBE, QUIT
  // and enough of CONFIG for redis-benchmark. Pipelined requests are answered in one write.
  void Serve(weft::net::Conn& conn, const Shutdown& shutdown);

  KvOptions options;
  KeyValueTable table;
  PubSubBroker broker;
};

}  // namespace examples

#endif  // WEFT_EXAMPLES_SERVERS_KV_H_
