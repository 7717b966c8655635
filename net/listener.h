#ifndef WEFT_NET_LISTENER_H_
#define WEFT_NET_LISTENER_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/net/conn.h"
#include "weft/net/handle.h"
#include "weft/net/listen_options.h"  // IWYU pragma: export
#include "weft/sync/context.h"

namespace weft::net {

class Listener;

// Listens on "host:port" over "tcp", "tcp4" or "tcp6", or on a path or "@name" over "unix" or
// "unixpacket". An empty host selects every address of this machine, and port 0 selects a free
// port. Closing the listener removes the path.
absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address);
absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address,
                                const ListenOptions& options);

// A listening socket. See Handle for closing, deadlines and errors.
class Listener : public Handle {
 public:
  // Takes ownership of a listening socket and sets O_NONBLOCK, which every duplicate of `fd`
  // shares. If it fails, the caller still owns `fd`.
  static absl::StatusOr<Listener> Adopt(int fd);

  // Waits for a connection. If the process has no free descriptor, the connection stays queued and
  // the result is ResourceExhausted. The next call then backs off first, so a loop may retry at
  // once.
  absl::StatusOr<Conn> Accept();
  absl::StatusOr<Conn> Accept(const Context& context);

  // Returns the local address, including the port that the kernel chose for port 0.
  std::string address() const { return local_address(); }

 private:
  friend absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address,
                                         const ListenOptions& options);

  explicit Listener(std::shared_ptr<internal::Endpoint> socket) : Handle(std::move(socket)) {}

  // Guarded by the endpoint's IoLock for reading.
  internal::ExponentialBackoff retry_backoff_{5 * kMillisecond, 250 * kMillisecond};
  Nanos retry_time_ = 0;  // When Accept may try again after a failure, or 0 after a success.
};

}  // namespace weft::net

#endif  // WEFT_NET_LISTENER_H_
