#ifndef WEFT_NET_INTERNAL_FD_ENDPOINT_H_
#define WEFT_NET_INTERNAL_FD_ENDPOINT_H_

#include <poll.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <span>
#include <string>

#include "weft/base/atomic.h"
#include "weft/net/internal/endpoint.h"
#include "weft/net/internal/io_result.h"

namespace weft::internal {

class PollerIoSource;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final

// An endpoint that owns a file descriptor. All of this package's kernel I/O goes through one. It is
// added to the poller when a goroutine first waits for it. A plain thread waits in ppoll instead.
class FdEndpoint : public Endpoint {
 public:
  explicit FdEndpoint(int fd) : fd_(fd) {}

  // These work on any descriptor and do not set O_NONBLOCK, because other processes may share that
  // flag. They poll the descriptor, and then make the transfer inside Blocking.
  IoResult<std::size_t> Receive(std::span<char> buffer) override;
  IoResult<std::size_t> Send(std::span<const iovec> parts) override;

  IoResult<> Shutdown(IoMode /*mode*/) override { return ErrnoError(ENOTSOCK); }

  int fd() const final { return fd_.load(std::memory_order_relaxed); }
  std::string local_address() const override { return {}; }
  std::string remote_address() const override { return {}; }

  // Calls poll(2) for `events` with a timeout of 0. Returns its `revents`, or kWouldBlock for none.
  IoResult<short> PollWithoutBlocking(short events) const;

 protected:
  IoResult<> ReleaseResources() override;
  std::string GetDescription() const override;

 private:
  IoResult<> RegisterWithPoller() final;
  void RunWait(IoMode mode, PendingWait& wait) final;

  Atomic<int> fd_;  // It is -1 after ReleaseResources.
  const int original_fd_ = fd();
  // The source whose poller has the descriptor. The holder of an IoLock sets it, always to the
  // process's current source.
  Atomic<PollerIoSource*> registered_source_{nullptr};
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_FD_ENDPOINT_H_
