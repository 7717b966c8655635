#include "weft/net/internal/kernel_copier.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

#include "weft/net/internal/endpoint.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/nonblocking_io.h"
#include "weft/scheduler/blocking.h"

namespace weft::internal {
namespace {

// The maximum size of one system call's transfer, and the capacity of the pipe. The kernel limits
// the total capacity of a user's pipes, to 64 MiB by default.
constexpr std::size_t kMaxKernelTransferSize = 256 << 10;

// splice and sendfile have no equivalent of MSG_DONTWAIT.
bool IsNonblockingStreamSocket(int fd) {
  int type = 0;
  socklen_t size = sizeof(type);
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM &&
         (fcntl(fd, F_GETFL) & O_NONBLOCK) != 0;
}

// Returns whether the file system, the kernel or a seccomp filter has refused the system call.
bool IsCallRefused(const IoResult<std::size_t>& result) {
  return HasError(result, IoError{EINVAL}) || HasError(result, IoError{ENOSYS}) ||
         HasError(result, IoError{EPERM}) || HasError(result, IoError{EOPNOTSUPP});
}

}  // namespace

KernelCopier::~KernelCopier() {
  for (const int fd : pipe_fds_) {
    if (fd >= 0) close(fd);
  }
}

absl::Status KernelCopier::CopyAvailable(std::size_t& total_size) {
  Endpoint* const destination = destination_.GetDestinationEndpoint();
  Endpoint* const source = source_.GetSourceEndpoint();
  if (destination == nullptr || source == nullptr) return absl::OkStatus();
  // If a concurrent Close makes this choice wrong, the transfer fails before it uses a descriptor.
  if (method_ == Method::kUndecided) method_ = SelectMethod(destination->fd(), source->fd());
  if (method_ == Method::kSendFile) return SendFile(*destination, *source, total_size);
  if (method_ == Method::kSplice) return Splice(*destination, *source, total_size);
  return absl::OkStatus();
}

KernelCopier::Method KernelCopier::SelectMethod(int destination_fd, int source_fd) {
  if (destination_fd < 0 || source_fd < 0 || !IsNonblockingStreamSocket(destination_fd)) {
    return Method::kNone;
  }
  struct stat status{};
  if (fstat(source_fd, &status) == 0 && S_ISREG(status.st_mode)) return Method::kSendFile;
  if (!IsNonblockingStreamSocket(source_fd) ||
      pipe2(pipe_fds_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return Method::kNone;
  }
  // If this fails, the pipe keeps its default capacity.
  fcntl(pipe_fds_[1], F_SETPIPE_SZ, static_cast<int>(kMaxKernelTransferSize));
  return Method::kSplice;
}

absl::Status KernelCopier::SendFile(Endpoint& destination, Endpoint& source,
                                    std::size_t& total_size) {
  // The source's lock is not held during a wait for the destination, where it would delay Close.
  const auto attempt = [&]() -> IoResult<std::size_t> {
    Endpoint::IoLock lock(source, IoMode::kRead, GetContextState(context_));
    if (!lock.CheckUsable()) return 0;  // The caller's next Read reports the cause.
    return Blocking([&] {
      return SendFileWithoutSigpipe(destination.fd(), source.fd(), kMaxKernelTransferSize);
    });
  };
  for (;;) {
    const IoResult<std::size_t> size =
        Endpoint::IoLock(destination, IoMode::kWrite, GetContextState(context_))
            .RetryUntilDone(attempt);
    if (IsCallRefused(size)) {
      method_ = Method::kNone;
    } else if (!size) {
      return destination.MakeStatus("send a file to", size.error(), context_);
    }
    if (size.value_or(0) == 0) return absl::OkStatus();
    total_size += *size;
  }
}

absl::Status KernelCopier::Splice(Endpoint& destination, Endpoint& source,
                                  std::size_t& total_size) {
  const auto fill_pipe = [&]() -> IoResult<std::size_t> {
    const IoResult<std::size_t> size = ToIoResult<std::size_t>(splice(
        source.fd(), nullptr, pipe_fds_[1], nullptr, kMaxKernelTransferSize, SPLICE_F_NONBLOCK));
    if (IsCallRefused(size)) method_ = Method::kNone;
    if (method_ == Method::kNone || HasError(size, IoError::kWouldBlock)) return 0;
    return size;
  };
  for (;;) {
    const IoResult<std::size_t> buffered_size =
        Endpoint::IoLock(source, IoMode::kRead, GetContextState(context_))
            .RetryUntilDone(fill_pipe);
    if (!buffered_size) return source.MakeStatus("read", buffered_size.error(), context_);
    if (*buffered_size == 0) return absl::OkStatus();

    Endpoint::IoLock lock(destination, IoMode::kWrite, GetContextState(context_));
    for (std::size_t remaining_size = *buffered_size; remaining_size > 0;) {
      const IoResult<std::size_t> size = lock.RetryUntilDone(
          [&] { return SpliceWithoutSigpipe(destination.fd(), pipe_fds_[0], remaining_size); });
      if (!size) return destination.MakeStatus("write", size.error(), context_);
      remaining_size -= *size;
      total_size += *size;
    }
  }
}

}  // namespace weft::internal
