#ifndef WEFT_NET_CONN_H_
#define WEFT_NET_CONN_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "weft/base/time.h"
#include "weft/net/handle.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net {

// A connection: a socket, one end of a Pipe, or any adopted descriptor. See Stream for reading and
// writing, and Handle for closing, deadlines and errors. No method raises SIGPIPE.
class Conn : public Handle, public Stream {
 public:
  // Takes ownership of a socket, pipe, terminal or file, without changing its mode or options. If
  // it fails, the caller still owns `fd`.
  static absl::StatusOr<Conn> Adopt(int fd);

  // This constructor is internal to weft.
  explicit Conn(std::shared_ptr<internal::Endpoint> endpoint) : Handle(std::move(endpoint)) {}

  absl::Status Close() final { return Handle::Close(); }
  void Abort() final;

  using Handle::SetDeadline;
  void SetReadDeadline(Time deadline) final { Handle::SetReadDeadline(deadline); }
  void SetWriteDeadline(Time deadline) final { Handle::SetWriteDeadline(deadline); }

  // Each shuts down one direction. After CloseWrite the peer reads the end of the stream, and can
  // still write.
  absl::Status CloseWrite() final;
  absl::Status CloseRead();

  std::string local_address() const final { return Handle::local_address(); }
  std::string remote_address() const final;

  // Sets TCP_NODELAY. It is on by default, so small writes are sent at once.
  absl::Status SetNoDelay(bool no_delay);
  // Sends keep-alive probes to a peer that has been idle for `period`, 15 s by default. A `period`
  // of zero or less disables them.
  absl::Status SetKeepAlive(AnyDuration period);
  // Sets how long Close waits for unsent data. With a `timeout` of zero, Close discards the data
  // and resets the connection. With a negative one, the default, the kernel sends it after Close.
  absl::Status SetLinger(AnyDuration timeout);

 private:
  absl::StatusOr<std::size_t> DoRead(const Context& context, std::span<char> buffer) final;
  absl::Status DoReadFull(const Context& context, std::span<char> buffer,
                          std::size_t& bytes_read) final;
  absl::Status DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                       std::size_t& bytes_written) final;
  internal::Endpoint* GetSourceEndpoint() final { return &endpoint(); }
  internal::Endpoint* GetDestinationEndpoint() final { return &endpoint(); }
};

// Connects to "host:port" over "tcp", "tcp4", "tcp6", "udp", "udp4" or "udp6", or to a path or
// "@name" over "unix", "unixgram" or "unixpacket". It tries a host's addresses one at a time.
// `context` does not affect the connection once Dial has returned.
absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address);
absl::StatusOr<Conn> Dial(const Context& context, std::string_view network,
                          std::string_view address);

// Returns the two ends of an in-memory connection, which buffers 64 KiB in each direction and uses
// no descriptor.
std::pair<Conn, Conn> Pipe();

}  // namespace weft::net

#endif  // WEFT_NET_CONN_H_
