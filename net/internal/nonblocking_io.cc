#include "weft/net/internal/nonblocking_io.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "weft/base/sanitizer.h"

namespace weft::internal {
namespace {

// Reopening any other device could create a new instance of it, or change a serial line's signals.
bool IsSafeToReopen(const struct stat& status) {
  return S_ISFIFO(status.st_mode) ||
         (S_ISCHR(status.st_mode) && major(status.st_rdev) == UNIX98_PTY_SLAVE_MAJOR);
}

// `transfer(fd, may_block)` calls read or write, and `transfer_nowait()` makes the same transfer
// with RWF_NOWAIT.
template <class F, class G>
IoResult<std::size_t> TransferNonblocking(int fd, F transfer, G transfer_nowait) {
  const int flags = fcntl(fd, F_GETFL);
  if ((flags & O_NONBLOCK) != 0) return transfer(fd, /*may_block=*/false);
  struct stat status{};
  fstat(fd, &status);
  if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) return transfer(fd, /*may_block=*/false);
  // ThreadSanitizer synchronizes a pipe's two ends only through read and write calls on the
  // original descriptors.
  if (kThreadSanitizer) return transfer(fd, /*may_block=*/true);

  // Anonymous pipes support RWF_NOWAIT since Linux 6.4.
  if (const auto result = transfer_nowait(); !HasError(result, IoError{EOPNOTSUPP})) return result;

  // A reopened descriptor has its own O_NONBLOCK flag. It is not cached, because a forked child
  // would inherit it and keep the pipe open.
  const int reopen_flags = (flags & ~O_NOFOLLOW) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const int reopened_fd =
      IsSafeToReopen(status) ? open(absl::StrCat("/proc/thread-self/fd/", fd).c_str(), reopen_flags)
                             : -1;
  if (reopened_fd < 0) return transfer(fd, /*may_block=*/true);
  const IoResult<std::size_t> result = transfer(reopened_fd, /*may_block=*/false);
  close(reopened_fd);
  return result;
}

// write(2) has no MSG_NOSIGNAL, so this blocks SIGPIPE while `write_bytes` writes up to `size`
// bytes. It then consumes the signal, unless one was already pending.
template <class F>
IoResult<std::size_t> WriteWithoutSigpipe(std::size_t size, F write_bytes) {
  sigset_t sigpipe_set;
  sigemptyset(&sigpipe_set);
  sigaddset(&sigpipe_set, SIGPIPE);
  sigset_t original_mask;
  pthread_sigmask(SIG_BLOCK, &sigpipe_set, &original_mask);
  sigset_t pending_set;
  sigpending(&pending_set);
  const IoResult<std::size_t> result = write_bytes();
  // A partial write also raises SIGPIPE if the reader closes the pipe during the call.
  if (result != size && sigismember(&pending_set, SIGPIPE) == 0) {
    const timespec zero_timeout{};
    sigtimedwait(&sigpipe_set, nullptr, &zero_timeout);
  }
  pthread_sigmask(SIG_SETMASK, &original_mask, nullptr);
  return result;
}

}  // namespace

IoResult<std::size_t> ReadNonblocking(int fd, std::span<char> buffer) {
  const iovec part = {.iov_base = buffer.data(), .iov_len = buffer.size()};
  const auto transfer = [&](int source_fd, bool /*may_block*/) {
    return ToIoResult<std::size_t>(read(source_fd, buffer.data(), buffer.size()));
  };
  return TransferNonblocking(
      fd, transfer, [&] { return ToIoResult<std::size_t>(preadv2(fd, &part, 1, -1, RWF_NOWAIT)); });
}

IoResult<std::size_t> WriteNonblocking(int fd, std::span<const char> bytes) {
  const iovec part = {.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
  const auto transfer = [&](int destination_fd, bool may_block) {
    // POLLOUT guarantees space for only PIPE_BUF bytes.
    const std::size_t size =
        may_block ? std::min<std::size_t>(bytes.size(), PIPE_BUF) : bytes.size();
    return ToIoResult<std::size_t>(write(destination_fd, bytes.data(), size));
  };
  const auto transfer_nowait = [&] {
    return ToIoResult<std::size_t>(pwritev2(fd, &part, 1, -1, RWF_NOWAIT));
  };
  return WriteWithoutSigpipe(bytes.size(),
                             [&] { return TransferNonblocking(fd, transfer, transfer_nowait); });
}

IoResult<std::size_t> SendFileWithoutSigpipe(int socket_fd, int file_fd, std::size_t size) {
  return WriteWithoutSigpipe(
      size, [&] { return ToIoResult<std::size_t>(sendfile(socket_fd, file_fd, nullptr, size)); });
}

IoResult<std::size_t> SpliceWithoutSigpipe(int socket_fd, int pipe_fd, std::size_t size) {
  return WriteWithoutSigpipe(size, [&] {
    return ToIoResult<std::size_t>(
        splice(pipe_fd, nullptr, socket_fd, nullptr, size, SPLICE_F_NONBLOCK));
  });
}

}  // namespace weft::internal
