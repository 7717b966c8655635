#include "weft/examples/servers/proxy.h"

#include <cstddef>
#include <string_view>
#include <vector>

#include "glog/logging.h"

namespace examples {
namespace {

using weft::net::Conn;

constexpr std::size_t kBufferBytes = 32 << 10;

class Tunnel {
 public:
  Tunnel(Conn& client, Conn& backend, weft::Duration idle_timeout)
      : client_(client), backend_(backend), idle_timeout_(idle_timeout) {}

  absl::Status Run(const weft::Context& context) {
    ExtendIdleDeadline();
    weft::Group directions(context);  // A failure in one direction cancels the other.
    directions.Go(
        [this](const weft::Context& scope) { return CopyStream(scope, client_, backend_); });
    directions.Go(
        [this](const weft::Context& scope) { return CopyStream(scope, backend_, client_); });
    return directions.Wait();
  }

 private:
  // The new deadline also applies to a call in which the other direction is blocked.
  void ExtendIdleDeadline() {
    const weft::Time deadline = weft::Now() + idle_timeout_;
    client_.SetDeadline(deadline);
    backend_.SetDeadline(deadline);
  }

  absl::Status CopyStream(const weft::Context& context, Conn& source, Conn& destination) {
    std::vector<char> buffer(kBufferBytes);
    for (;;) {
      const absl::StatusOr<std::size_t> size = source.Read(context, buffer);
      if (!size.ok()) return size.status();
      ExtendIdleDeadline();
      if (*size == 0) return destination.CloseWrite();
      if (absl::Status status = destination.Write(context, {buffer.data(), *size}); !status.ok()) {
        return status;
      }
    }
  }

  Conn& client_;
  Conn& backend_;
  const weft::Duration idle_timeout_;
};

}  // namespace

void ServeProxy(const ProxyOptions& options, Conn& client, const Shutdown& shutdown) {
  const weft::CancelScope dial_scope(shutdown.forced, options.dial_timeout);
  absl::StatusOr<Conn> backend = weft::net::Dial(dial_scope.context(), "tcp", options.backend);
  if (!backend.ok()) {
    LOG(WARNING) << backend.status();
    return;
  }
  const absl::Status status = Tunnel(client, *backend, options.idle_timeout).Run(shutdown.forced);
  if (status.ok()) return;
  VLOG(1) << status;
  // Reset both connections, so that neither side mistakes a truncated stream for a complete one.
  for (Conn* conn : {&client, &*backend}) conn->SetLinger(weft::Duration(0)).IgnoreError();
}

}  // namespace examples
