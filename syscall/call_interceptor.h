// Lets a higher layer replace the wrapped libc calls that wait for descriptors.
#ifndef WEFT_SYSCALL_CALL_INTERCEPTOR_H_
#define WEFT_SYSCALL_CALL_INTERCEPTOR_H_

#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <ctime>

#include "weft/base/fatal.h"

namespace weft::internal {

// The wrapper of each libc function that is a method here calls that method instead of libc. A
// method has the contract of the libc function, including errno, and may return on another thread.
class CallInterceptor {
 public:
  virtual int poll(pollfd* fds, nfds_t count, int timeout) = 0;
  virtual int ppoll(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) = 0;
  virtual int select(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                     timeval* timeout) = 0;
  virtual int pselect(int count, fd_set* read_fds, fd_set* write_fds, fd_set* except_fds,
                      const timespec* timeout, const sigset_t* mask) = 0;

  virtual int connect(int fd, const sockaddr* address, socklen_t length) = 0;
  virtual int accept4(int fd, sockaddr* address, socklen_t* length, int flags) = 0;

  virtual ssize_t read(int fd, void* data, size_t size) = 0;
  virtual ssize_t readv(int fd, const iovec* parts, int count) = 0;
  virtual ssize_t recvfrom(int fd, void* data, size_t size, int flags, sockaddr* address,
                           socklen_t* length) = 0;
  virtual ssize_t recvmsg(int fd, msghdr* message, int flags) = 0;

  virtual ssize_t write(int fd, const void* data, size_t size) = 0;
  virtual ssize_t writev(int fd, const iovec* parts, int count) = 0;
  virtual ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* address,
                         socklen_t length) = 0;
  virtual ssize_t sendmsg(int fd, const msghdr* message, int flags) = 0;

  int accept(int fd, sockaddr* address, socklen_t* length) {
    return accept4(fd, address, length, 0);
  }
  ssize_t recv(int fd, void* data, size_t size, int flags) {
    return recvfrom(fd, data, size, flags, nullptr, nullptr);
  }
  ssize_t send(int fd, const void* data, size_t size, int flags) {
    return sendto(fd, data, size, flags, nullptr, 0);
  }

  // Code that is compiled with _FORTIFY_SOURCE calls these.
  int __poll_chk(pollfd* fds, nfds_t count, int timeout, size_t buffer_size) {
    CheckCapacity(count, buffer_size / sizeof(pollfd));
    return poll(fds, count, timeout);
  }
  int __ppoll_chk(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask,
                  size_t buffer_size) {
    CheckCapacity(count, buffer_size / sizeof(pollfd));
    return ppoll(fds, count, timeout, mask);
  }
  ssize_t __read_chk(int fd, void* data, size_t size, size_t buffer_size) {
    CheckCapacity(size, buffer_size);
    return read(fd, data, size);
  }
  ssize_t __recv_chk(int fd, void* data, size_t size, size_t buffer_size, int flags) {
    CheckCapacity(size, buffer_size);
    return recv(fd, data, size, flags);
  }
  ssize_t __recvfrom_chk(int fd, void* data, size_t size, size_t buffer_size, int flags,
                         sockaddr* address, socklen_t* length) {
    CheckCapacity(size, buffer_size);
    return recvfrom(fd, data, size, flags, address, length);
  }

 protected:
  ~CallInterceptor() = default;

 private:
  static void CheckCapacity(size_t count, size_t capacity) {
    if (count > capacity) {
      Fatal("buffer overflow: a libc call got a count of %zu for a buffer of %zu elements", count,
            capacity);
    }
  }
};

// Returns the interceptor of the calling task or thread, or null. It is called outside the runtime,
// and must be async-signal-safe.
using CallInterceptorFinder = CallInterceptor* (*)();

// Null until the program first needs an interceptor. A release store pairs with the wrappers' load.
extern constinit std::atomic<CallInterceptorFinder> call_interceptor_finder;

}  // namespace weft::internal

#endif  // WEFT_SYSCALL_CALL_INTERCEPTOR_H_
