#ifndef WEFT_NET_INTERNAL_SOCKET_H_
#define WEFT_NET_INTERNAL_SOCKET_H_

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "weft/net/internal/address.h"
#include "weft/net/internal/fd_endpoint.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/listen_options.h"
#include "weft/netpoll/io_batch.h"

namespace weft::internal {

// A larger transfer takes too long to run inside the runtime, where it cannot be preempted.
inline constexpr std::size_t kMaxInRuntimeTransferSize = 256 << 10;

// Runs `call`, a system call that cannot block, inside the runtime. There the wrappers around libc
// do not treat it as a blocking call.
template <class T, class F>
WEFT_ALWAYS_INLINE IoResult<T> RunNonblockingSyscall(F call, CallKind kind = CallKind::kMayWait) {
  const RuntimeScope scope(kind);
  return ToIoResult<T>(call());
}

// `transfer` must have run.
inline IoResult<std::size_t> GetResult(const Transfer& transfer) {
  if (transfer.result < 0) return ErrnoError(static_cast<int>(-transfer.result));
  return static_cast<std::size_t>(transfer.result);
}

// A `period_seconds` of 0 disables keep-alive probes.
IoResult<> SetKeepAlive(int fd, int period_seconds);

// Accepted sockets inherit these options from their listener.
void SetDefaultOptions(int fd, const Network& network);

// Receive and Send pass MSG_DONTWAIT, so they do not depend on the descriptor's O_NONBLOCK flag.
class Socket final : public FdEndpoint {
 public:
  Socket(int fd, const Network& network, const SocketAddress& local, const SocketAddress& remote)
      : FdEndpoint(fd), network_(network), local_(local), remote_(remote) {}

  // Returns a new non-blocking descriptor with the default options.
  static IoResult<int> OpenDescriptor(const Network& network, int family);

  // Returns a socket that is bound to `address`, and is listening unless `is_datagram`. It fails if
  // `is_datagram` does not match the type of `network_name`.
  static absl::StatusOr<std::shared_ptr<Socket>> Bind(std::string_view network_name,
                                                      std::string_view address, bool is_datagram,
                                                      const net::ListenOptions& options);

  // Takes ownership of `fd`, a socket that this package did not open.
  static std::shared_ptr<Socket> Adopt(int fd);

  IoResult<std::size_t> Receive(std::span<char> buffer) override;
  IoResult<std::size_t> Send(std::span<const iovec> parts) override;
  IoResult<> Shutdown(IoMode mode) override;

  std::string local_address() const override { return local_.ToString(); }
  std::string remote_address() const override { return remote_.ToString(); }

  const Network& network() const { return network_; }
  const SocketAddress& local() const { return local_; }
  // Call it before the socket is shared.
  void set_local(const SocketAddress& local) { local_ = local; }

 private:
  IoResult<std::size_t> ReceiveMessage(std::span<char> buffer);
  IoResult<> ReleaseResources() override;
  std::string GetDescription() const override;

  const Network network_;
  SocketAddress local_;
  const SocketAddress remote_;
  Atomic<bool> is_read_shut_down_{false};
  // The socket file that Bind created, if any, and the process that called Bind.
  std::string created_path_;
  pid_t creator_pid_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_SOCKET_H_
