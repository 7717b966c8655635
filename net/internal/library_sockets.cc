// LibraryInterceptor's connect, accept and transfers.

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/net/internal/fd_wait.h"
#include "weft/net/internal/library_interceptor.h"
#include "weft/net/internal/socket.h"
#include "weft/netpoll/io_batch.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

// The poll(2) event that a call waits for.
enum class CallDirection : short { kIn = POLLIN, kOut = POLLOUT };

template <class T>
IoResult<T> ReadSocketOption(int fd, int name) {
  T value{};
  socklen_t size = sizeof(value);
  if (getsockopt(fd, SOL_SOCKET, name, &value, &size) != 0) return ErrnoError(errno);
  return value;
}

std::size_t SumPartSizes(std::span<const iovec> parts) {
  std::size_t size = 0;
  for (const iovec& part : parts) size += part.iov_len;
  return size;
}

// Passes the bytes of `parts` after the first `byte_count` to `transfer`, until that fails or
// reaches the end of the stream. Returns the new total, as a blocking call does after an error.
std::size_t TransferRemainder(std::span<const iovec> parts, std::size_t byte_count,
                              absl::FunctionRef<IoResult<std::size_t>(iovec)> transfer) {
  std::size_t part_offset = 0;
  for (const iovec& part : parts) {
    const std::size_t part_end = part_offset + part.iov_len;
    while (byte_count < part_end) {
      const IoResult<std::size_t> size =
          transfer({.iov_base = static_cast<char*>(part.iov_base) + (byte_count - part_offset),
                    .iov_len = part_end - byte_count});
      if (size.value_or(0) == 0) return byte_count;
      byte_count += *size;
    }
    part_offset = part_end;
  }
  return byte_count;
}

// One intercepted call on one descriptor.
class DescriptorCall {
 public:
  DescriptorCall(LibraryWaiter& waiter, int fd, CallDirection direction)
      : waiter_(waiter), fd_(fd), direction_(direction) {}

  IoResult<int> Connect(const sockaddr* address, socklen_t length) {
    if (waiter_.is_context_done()) return std::unexpected(IoError::kContextEnded);
    const auto call_connect = [&] {
      return RunNonblockingSyscall<int>([&] { return connect(fd_, address, length); },
                                        CallKind::kKeepsThread);
    };
    const std::optional<int> flags = GetFlagsIfBlocking();
    if (!flags) return call_connect();

    // connect has no equivalent of MSG_DONTWAIT. Calling it again reports the first call's result.
    std::optional<IoError> timeout_error;
    const auto attempt = [&]() -> IoResult<int> {
      fcntl(fd_, F_SETFL, *flags | O_NONBLOCK);
      const IoResult<int> result = call_connect();
      fcntl(fd_, F_SETFL, *flags);
      if (!HasError(result, IoError{EINPROGRESS}) && !HasError(result, IoError{EALREADY})) {
        return result;
      }
      if (!timeout_error) timeout_error = result.error();
      return std::unexpected(IoError::kWouldBlock);
    };
    const IoResult<int> result = RepeatUntilDone(attempt);
    if (HasError(result, IoError::kDeadlineExceeded) && timeout_error) {
      return std::unexpected(*timeout_error);
    }
    return result;
  }

  IoResult<int> Accept(sockaddr* address, socklen_t* length, int flags) {
    IoResult<> ready;
    if (waiter_.is_context_done()) {
      ready = std::unexpected(IoError::kContextEnded);
    } else if (GetFlagsIfBlocking() && ReadSocketOption<int>(fd_, SO_ACCEPTCONN) == 1) {
      ready = WaitUntilReady();
    }
    // Accept loops retry after ECONNABORTED.
    if (HasError(ready, IoError::kContextEnded)) return ErrnoError(ECANCELED);
    return ready.and_then([&] { return ToIoResult<int>(accept4(fd_, address, length, flags)); });
  }

  // Implements recvmsg and sendmsg.
  IoResult<std::size_t> TransferMessage(msghdr& message, int flags) {
    if (!CanEmulate(message, flags)) return ToIoResult<std::size_t>(CallLibc(message, flags));
    if (waiter_.is_context_done()) {
      return std::unexpected(ReadSocketOption<int>(fd_, SO_TYPE).error_or(IoError::kContextEnded));
    }
    const std::span<const iovec> parts(message.msg_iov, message.msg_iovlen);
    const auto is_partial = [&](const IoResult<std::size_t>& size) {
      return (is_output() || (flags & MSG_WAITALL) != 0) && size && *size > 0 &&
             *size < SumPartSizes(parts) && ReadSocketOption<int>(fd_, SO_TYPE) == SOCK_STREAM;
    };
    const auto attempt = [&] { return TryTransfer(message, flags); };
    IoResult<std::size_t> size = attempt();
    if (HasError(size, IoError::kWouldBlock) && GetFlagsIfBlocking()) {
      size = WaitAndRetry([&]() -> IoResult<std::size_t> {
        const IoResult<std::size_t> result = attempt();
        // A datagram socket reports its shutdown only to a blocking call.
        if (HasError(result, IoError::kWouldBlock) && !is_output() && HasEvent(POLLRDHUP)) {
          return attempt().value_or(0);
        }
        return result;
      });
    }
    if (!is_partial(size) || !GetFlagsIfBlocking()) return size;

    return TransferRemainder(parts, *size, [&](iovec part) -> IoResult<std::size_t> {
      if (waiter_.is_context_done()) return std::unexpected(IoError::kContextEnded);
      msghdr remainder = MakeMessage({&part, 1});
      // The kernel raises no SIGPIPE in a call that has sent some bytes.
      const int remainder_flags = is_output() ? flags | MSG_NOSIGNAL : flags;
      return RepeatUntilDone([&]() -> IoResult<std::size_t> {
        // A transfer would consume the socket's error, which the next call must report.
        if (HasEvent(POLLERR)) return ErrnoError(EPIPE);
        return TryTransfer(remainder, remainder_flags);
      });
    });
  }

  // Implements read, write, readv and writev. `call_libc` makes the original call.
  IoResult<std::size_t> TransferParts(std::span<const iovec> parts,
                                      absl::FunctionRef<ssize_t()> call_libc) {
    const auto run_original = [&] { return ToIoResult<std::size_t>(call_libc()); };
    // Logs and crash reports must not be lost where the standard streams are sockets or pipes.
    const bool is_log = is_output() && (fd_ == STDOUT_FILENO || fd_ == STDERR_FILENO);
    if (is_log || parts.size() > IOV_MAX || SumPartSizes(parts) == 0) return run_original();

    msghdr message = MakeMessage(parts);
    const IoResult<std::size_t> size = TransferMessage(message, 0);
    if (!HasError(size, IoError{ENOTSOCK})) return size;
    // After a cancellation poll reports any descriptor as readable, so this read must not block.
    const bool is_cancelled_read =
        !is_output() && waiter_.is_context_done() && GetFlagsIfBlocking();
    if (!is_cancelled_read && !IsBlockingPipe()) return run_original();

    if (const IoResult<> ready = WaitUntilReady(); !ready) return std::unexpected(ready.error());
    if (!is_output() || SumPartSizes(parts) <= PIPE_BUF) return run_original();
    // POLLOUT guarantees space for only PIPE_BUF bytes.
    IoResult<std::size_t> last_size;
    const std::size_t byte_count = TransferRemainder(parts, 0, [&](iovec part) {
      return last_size = WaitUntilReady().and_then([&] {
        return ToIoResult<std::size_t>(
            write(fd_, part.iov_base, std::min<std::size_t>(part.iov_len, PIPE_BUF)));
      });
    });
    return byte_count == 0 ? last_size : byte_count;
  }

  static msghdr MakeMessage(std::span<const iovec> parts) {
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(parts.data());
    message.msg_iovlen = parts.size();
    return message;
  }

 private:
  bool is_output() const { return direction_ == CallDirection::kOut; }
  pollfd MakePollEntry() const {
    return {.fd = fd_, .events = std::to_underlying(direction_), .revents = 0};
  }

  bool HasEvent(short event) const {
    pollfd entry = {.fd = fd_, .events = event, .revents = 0};
    return PollDescriptors({&entry, 1}) && (entry.revents & event) != 0;
  }

  // Returns 0 if the descriptor is not open.
  ino_t GetInode() const {
    struct stat status{};
    return fstat(fd_, &status) == 0 ? status.st_ino : 0;
  }

  // Returns whether the call may block, and is equivalent to a sequence of non-blocking calls.
  static bool CanEmulate(const msghdr& message, int flags) {
    if ((flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB | MSG_FASTOPEN)) != 0) return false;
    if ((flags & MSG_WAITALL) != 0 && ((flags & MSG_PEEK) != 0 || message.msg_controllen != 0)) {
      return false;
    }
    return message.msg_iovlen <= IOV_MAX;
  }

  // Returns nullopt if the descriptor has O_NONBLOCK or is not open.
  std::optional<int> GetFlagsIfBlocking() const {
    const int flags = fcntl(fd_, F_GETFL);
    if (flags < 0 || (flags & O_NONBLOCK) != 0) return std::nullopt;
    return flags;
  }

  bool IsBlockingPipe() const {
    struct stat status{};
    if (fstat(fd_, &status) != 0 || !S_ISFIFO(status.st_mode)) return false;
    const std::optional<int> flags = GetFlagsIfBlocking();
    // On the wrong end, the call fails at once.
    return flags && (*flags & O_ACCMODE) != (is_output() ? O_RDONLY : O_WRONLY);
  }

  ssize_t CallLibc(msghdr& message, int flags) const {
    return is_output() ? sendmsg(fd_, &message, flags) : recvmsg(fd_, &message, flags);
  }

  // Returns whether a Transfer can express the call.
  bool IsPlainSend(const msghdr& message, int flags) const {
    return is_output() && (flags & ~MSG_NOSIGNAL) == 0 && message.msg_name == nullptr &&
           message.msg_controllen == 0 && message.msg_iovlen == 1 &&
           message.msg_iov->iov_len <= kMaxInRuntimeTransferSize;
  }

  IoResult<std::size_t> TryTransfer(msghdr& message, int flags) const {
    if (IsPlainSend(message, flags)) {
      Transfer transfer = Transfer::Send(fd_, message.msg_iov->iov_base, message.msg_iov->iov_len);
      // A batch raises no SIGPIPE, so the direct call repeats that failure.
      if (waiter_.TryRunInBatch(transfer) && transfer.result != -EPIPE) return GetResult(transfer);
    }
    const auto call = [&] { return CallLibc(message, flags | MSG_DONTWAIT); };
    return SumPartSizes({message.msg_iov, message.msg_iovlen}) > kMaxInRuntimeTransferSize
               ? ToIoResult<std::size_t>(call())
               : RunNonblockingSyscall<std::size_t>(call, CallKind::kKeepsThread);
  }

  // Returns when SO_RCVTIMEO or SO_SNDTIMEO expires, measured from the call's first wait.
  Nanos GetDeadline() {
    if (deadline_) return *deadline_;
    const timeval timeout =
        ReadSocketOption<timeval>(fd_, is_output() ? SO_SNDTIMEO : SO_RCVTIMEO).value_or(timeval{});
    const Nanos nanos = timeout.tv_sec >= kNever / kSecond
                            ? kNever
                            : (timeout.tv_sec * kSecond) + (timeout.tv_usec * kMicrosecond);
    return deadline_.emplace(nanos == 0 ? kNever : DeadlineAfter(RuntimeNow(), nanos));
  }

  template <class F>
  std::invoke_result_t<F&> WaitAndRetry(F attempt) {
    const pollfd entry = MakePollEntry();
    // Another thread may close the descriptor meanwhile, and its number may be reused.
    const ino_t inode = GetInode();
    const auto checked_attempt = [&]() -> std::invoke_result_t<F&> {
      if (GetInode() != inode) return ErrnoError(EBADF);
      return attempt();
    };
    return waiter_.WaitAndRetry({&entry, 1}, GetDeadline(), checked_attempt);
  }

  template <class F>
  std::invoke_result_t<F&> RepeatUntilDone(F attempt) {
    const auto result = attempt();
    return HasError(result, IoError::kWouldBlock) ? WaitAndRetry(attempt) : result;
  }

  // For a call that has no non-blocking form. That call still blocks its thread if another caller
  // consumes the event first.
  IoResult<> WaitUntilReady() {
    pollfd entry = MakePollEntry();
    return RepeatUntilDone([&] { return PollDescriptors({&entry, 1}); }).transform([](int) {});
  }

  LibraryWaiter& waiter_;
  const int fd_;
  const CallDirection direction_;
  std::optional<Nanos> deadline_;
};

}  // namespace

int LibraryInterceptor::connect(int fd, const sockaddr* address, socklen_t length) {
  return RunCall(
      [&] { return DescriptorCall(waiter_, fd, CallDirection::kOut).Connect(address, length); });
}

int LibraryInterceptor::accept4(int fd, sockaddr* address, socklen_t* length, int flags) {
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kIn).Accept(address, length, flags);
  });
}

ssize_t LibraryInterceptor::read(int fd, void* data, size_t size) {
  const iovec part = {.iov_base = data, .iov_len = size};
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kIn).TransferParts({&part, 1}, [&] {
      return ::read(fd, data, size);
    });
  });
}

ssize_t LibraryInterceptor::readv(int fd, const iovec* parts, int count) {
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kIn)
        .TransferParts(std::span(parts, std::max(count, 0)),
                       [&] { return ::readv(fd, parts, count); });
  });
}

ssize_t LibraryInterceptor::recvfrom(int fd, void* data, size_t size, int flags, sockaddr* address,
                                     socklen_t* length) {
  const iovec part = {.iov_base = data, .iov_len = size};
  msghdr message = DescriptorCall::MakeMessage({&part, 1});
  const bool has_address = address != nullptr && length != nullptr;
  if (has_address) {
    message.msg_name = address;
    message.msg_namelen = *length;
  }
  const ssize_t result = recvmsg(fd, &message, flags);
  if (result >= 0 && has_address) *length = message.msg_namelen;
  return result;
}

ssize_t LibraryInterceptor::recvmsg(int fd, msghdr* message, int flags) {
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kIn).TransferMessage(*message, flags);
  });
}

ssize_t LibraryInterceptor::write(int fd, const void* data, size_t size) {
  const iovec part = {.iov_base = const_cast<void*>(data), .iov_len = size};
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kOut).TransferParts({&part, 1}, [&] {
      return ::write(fd, data, size);
    });
  });
}

ssize_t LibraryInterceptor::writev(int fd, const iovec* parts, int count) {
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kOut)
        .TransferParts(std::span(parts, std::max(count, 0)),
                       [&] { return ::writev(fd, parts, count); });
  });
}

ssize_t LibraryInterceptor::sendto(int fd, const void* data, size_t size, int flags,
                                   const sockaddr* address, socklen_t length) {
  const iovec part = {.iov_base = const_cast<void*>(data), .iov_len = size};
  msghdr message = DescriptorCall::MakeMessage({&part, 1});
  message.msg_name = const_cast<sockaddr*>(address);
  message.msg_namelen = length;
  return sendmsg(fd, &message, flags);
}

ssize_t LibraryInterceptor::sendmsg(int fd, const msghdr* message, int flags) {
  msghdr copy = *message;
  return RunCall([&] {
    return DescriptorCall(waiter_, fd, CallDirection::kOut).TransferMessage(copy, flags);
  });
}

}  // namespace weft::internal
