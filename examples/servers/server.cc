#include "weft/examples/servers/server.h"

#include <utility>
#include <vector>

#include "glog/logging.h"

namespace examples {
namespace {

constexpr std::chrono::milliseconds kLingerTimeout(500);

}  // namespace

void Serve(const weft::Context& stop, weft::net::Listener& listener, const ServerOptions& options,
           const Handler& handler) {
  const weft::CancelScope force_scope(weft::Context::Background());
  weft::Semaphore connection_slots(options.max_connections);
  weft::WaitGroup connections;
  while (connection_slots.Acquire(stop).ok()) {
    absl::StatusOr<weft::net::Conn> conn = listener.Accept(stop);
    if (!conn.ok()) {
      connection_slots.Release();
      if (absl::IsCancelled(conn.status()) || stop.done()) break;
      LOG(WARNING) << conn.status();  // The next Accept backs off, so this loop does not spin.
      continue;
    }
    connections.Go([&, conn = *std::move(conn)]() mutable {
      // Each connection has its own contexts, so their waits do not contend for one context's lock.
      const weft::CancelScope begun(stop);
      const weft::CancelScope forced(force_scope.context());
      handler(conn, {.begun = begun.context(), .forced = forced.context()});
      conn.Close().IgnoreError();
      connection_slots.Release();
    });
  }
  listener.Close().IgnoreError();
  const weft::CancelScope grace_scope(weft::Context::Background(), options.grace_period);
  if (!connections.Wait(grace_scope.context()).ok()) force_scope.Cancel();
}

void WriteAndLinger(weft::net::Conn& conn, const weft::Context& context,
                    std::string_view final_bytes) {
  if (!conn.Write(context, final_bytes).ok() || !conn.CloseWrite().ok()) return;
  conn.SetReadDeadline(weft::Now() + kLingerTimeout);
  std::vector<char> discard_buffer(16 << 10);
  while (conn.Read(context, discard_buffer).value_or(0) != 0) {
  }
}

}  // namespace examples
