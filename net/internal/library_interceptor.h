// The libc calls of a LibraryScope. Each makes non-blocking attempts, and waits between them if the
// original call would have blocked.
//
// When the context ends, the calls imitate a broken connection, because that is the failure which
// libraries handle. If poll itself failed, libpq would keep the connection and take the late reply
// for that of its next query.

#ifndef WEFT_NET_INTERNAL_LIBRARY_INTERCEPTOR_H_
#define WEFT_NET_INTERNAL_LIBRARY_INTERCEPTOR_H_

#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstddef>
#include <set>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/library_waiter.h"
#include "weft/net/library_scope.h"
#include "weft/sync/context.h"
#include "weft/syscall/call_interceptor.h"

namespace weft::internal {

class LibraryInterceptor final : public CallInterceptor {
 public:
  LibraryInterceptor(Context context, const net::LibraryOptions& options)
      : waiter_(std::move(context), options) {}

  // Returns whether one of the methods below is running. Its own libc calls are not intercepted.
  bool is_in_call() const { return is_in_call_; }

  // library_poll.cc defines these.
  int poll(pollfd* fds, nfds_t count, int timeout) override;
  int ppoll(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) override;
  int select(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
             timeval* timeout) override;
  int pselect(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
              const timespec* timeout, const sigset_t* mask) override;

  // library_sockets.cc defines these.
  int connect(int fd, const sockaddr* address, socklen_t length) override;
  int accept4(int fd, sockaddr* address, socklen_t* length, int flags) override;
  ssize_t read(int fd, void* data, size_t size) override;
  ssize_t readv(int fd, const iovec* parts, int count) override;
  ssize_t recvfrom(int fd, void* data, size_t size, int flags, sockaddr* address,
                   socklen_t* length) override;
  ssize_t recvmsg(int fd, msghdr* message, int flags) override;
  ssize_t write(int fd, const void* data, size_t size) override;
  ssize_t writev(int fd, const iovec* parts, int count) override;
  ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* address,
                 socklen_t length) override;
  ssize_t sendmsg(int fd, const msghdr* message, int flags) override;

 private:
  // Runs `body`, which returns an IoResult of an integer, and converts that to libc's convention.
  template <class F>
  auto RunCall(F body) {
    const int saved_errno = errno;
    is_in_call_ = true;
    const auto result = body();
    is_in_call_ = false;
    errno = result ? saved_errno : ToErrno(result.error());
    using Value = decltype(result)::value_type;
    return result ? static_cast<std::make_signed_t<Value>>(*result) : -1;
  }

  static int ToErrno(IoError error) {
    if (error == IoError::kContextEnded) return ECONNABORTED;
    if (error == IoError::kDeadlineExceeded) return EAGAIN;  // A socket's timeout has expired.
    return std::to_underlying(error);
  }

  // Waits until `count_ready`, which reads the `revents` of `fds`, is not 0, and returns its value.
  // Returns 0 after `timeout`, which may be kNever.
  IoResult<int> WaitForPollEvents(std::span<pollfd> fds, Nanos timeout,
                                  absl::FunctionRef<int()> count_ready);
  IoResult<int> RunPoll(std::span<pollfd> fds, Nanos timeout);
  IoResult<int> RunSelect(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                          Nanos timeout);

  LibraryWaiter waiter_;
  bool is_in_call_ = false;
  // The descriptors for which a poll with a nonzero timeout has reported the end of the context.
  std::set<int> aborted_fds_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_LIBRARY_INTERCEPTOR_H_
