#include "weft/net/conn.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "weft/net/internal/control_operation.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/socket.h"

namespace weft::net {
namespace {

using internal::Endpoint;
using internal::GetContextState;
using internal::IoMode;
using internal::IoResult;

iovec ToIovec(std::string_view bytes) {
  return {.iov_base = const_cast<char*>(bytes.data()), .iov_len = bytes.size()};
}

// Removes `size` bytes, and any empty parts that follow them, from the front of `parts`.
std::span<iovec> RemovePrefix(std::span<iovec> parts, std::size_t size) {
  for (; !parts.empty() && size >= parts[0].iov_len; parts = parts.subspan(1)) {
    size -= parts[0].iov_len;
  }
  if (!parts.empty()) {
    parts[0].iov_base = static_cast<char*>(parts[0].iov_base) + size;
    parts[0].iov_len -= size;
  }
  return parts;
}

absl::Status WriteAll(Endpoint& endpoint, const Context& context, std::span<iovec> parts,
                      std::size_t& bytes_written) {
  Endpoint::IoLock lock(endpoint, IoMode::kWrite, GetContextState(context));
  do {  // Send at least once, because a datagram may be empty.
    const IoResult<std::size_t> size = lock.RetryUntilDone([&] { return endpoint.Send(parts); });
    if (!size) return endpoint.MakeStatus("write", size.error(), context);
    bytes_written += *size;
    parts = RemovePrefix(parts, *size);
  } while (!parts.empty());
  return absl::OkStatus();
}

IoResult<std::size_t> ReadSome(Endpoint& endpoint, Endpoint::IoLock& lock, std::span<char> buffer) {
  if (buffer.empty()) return lock.CheckUsable().transform([] { return 0UZ; });
  return lock.RetryUntilDone([&] { return endpoint.Receive(buffer); });
}

// Rounds `duration` up, and clamps it to the range that the kernel's socket options accept.
int ToSeconds(Duration duration) {
  const Duration clamped = std::clamp<Duration>(duration, {}, std::chrono::seconds(INT16_MAX));
  return static_cast<int>(std::chrono::ceil<std::chrono::seconds>(clamped).count());
}

}  // namespace

absl::StatusOr<Conn> Conn::Adopt(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) {
    const int error_number = errno;
    return absl::ErrnoToStatus(error_number, absl::StrCat("adopt descriptor ", fd));
  }
  if (S_ISSOCK(status.st_mode)) return Conn(internal::Socket::Adopt(fd));
  return Conn(std::make_shared<internal::FdEndpoint>(fd));
}

absl::StatusOr<std::size_t> Conn::DoRead(const Context& context, std::span<char> buffer) {
  Endpoint& source = endpoint();
  Endpoint::IoLock lock(source, IoMode::kRead, GetContextState(context));
  const IoResult<std::size_t> size = ReadSome(source, lock, buffer);
  if (!size) return source.MakeStatus("read", size.error(), context);
  return *size;
}

absl::Status Conn::DoReadFull(const Context& context, std::span<char> buffer,
                              std::size_t& bytes_read) {
  Endpoint& source = endpoint();
  Endpoint::IoLock lock(source, IoMode::kRead, GetContextState(context));
  while (!buffer.empty()) {
    const IoResult<std::size_t> size = ReadSome(source, lock, buffer);
    if (size.value_or(0) == 0) {
      return source.MakeStatus("read", size.error_or(internal::IoError::kUnexpectedEof), context);
    }
    bytes_read += *size;
    buffer = buffer.subspan(*size);
  }
  return absl::OkStatus();
}

absl::Status Conn::DoWrite(const Context& context, absl::Span<const std::string_view> parts,
                           std::size_t& bytes_written) {
  if (parts.size() == 1) {
    iovec part = ToIovec(parts[0]);
    return WriteAll(endpoint(), context, {&part, 1}, bytes_written);
  }
  absl::FixedArray<iovec> iovecs(parts.size());
  std::ranges::transform(parts, iovecs.begin(), ToIovec);
  return WriteAll(endpoint(), context, {iovecs.data(), iovecs.size()}, bytes_written);
}

void Conn::Abort() {
  SetLinger(Duration(0)).IgnoreError();  // It fails unless this is a socket.
  Close().IgnoreError();
}

absl::Status Conn::CloseWrite() {
  return RunControlOperation(endpoint(), "shut down",
                             [&] { return endpoint().Shutdown(IoMode::kWrite); });
}

absl::Status Conn::CloseRead() {
  return RunControlOperation(endpoint(), "shut down",
                             [&] { return endpoint().Shutdown(IoMode::kRead); });
}

std::string Conn::remote_address() const { return endpoint().remote_address(); }

absl::Status Conn::SetNoDelay(bool no_delay) {
  return SetOption(IPPROTO_TCP, TCP_NODELAY, no_delay ? 1 : 0);
}

absl::Status Conn::SetKeepAlive(AnyDuration period) {
  return RunSocketOperation(endpoint(), "set an option of",
                            [&](int fd) { return internal::SetKeepAlive(fd, ToSeconds(period)); });
}

absl::Status Conn::SetLinger(AnyDuration timeout) {
  const linger value = {.l_onoff = timeout.nanos() >= 0 ? 1 : 0, .l_linger = ToSeconds(timeout)};
  return SetOption(SOL_SOCKET, SO_LINGER, &value, sizeof(value));
}

}  // namespace weft::net
