#include "weft/net/handle.h"

#include <sys/socket.h>

#include <tuple>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/net/internal/control_operation.h"
#include "weft/net/internal/endpoint.h"
#include "weft/net/internal/io_result.h"

namespace weft::net {

using internal::IoMode;
using internal::ToIoResult;

Handle::Handle(std::shared_ptr<internal::Endpoint> endpoint) : endpoint_(std::move(endpoint)) {
  if (endpoint_ != nullptr) endpoint_->set_self(endpoint_);
}

Handle& Handle::operator=(Handle&& other) noexcept {
  const Handle replaced(std::exchange(endpoint_, std::exchange(other.endpoint_, nullptr)));
  return *this;
}

Handle::~Handle() {
  if (endpoint_ != nullptr) std::ignore = endpoint_->Close();
}

internal::Endpoint& Handle::endpoint() const {
  if (endpoint_ == nullptr) {
    internal::Fatal("a net::Conn, Listener or PacketConn was used after it had been moved from");
  }
  return *endpoint_;
}

absl::Status Handle::Close() {
  const internal::IoResult<> result = endpoint().Close();
  return result ? absl::OkStatus() : endpoint().MakeStatus("close", result.error());
}

void Handle::SetDeadline(Time deadline) {
  SetReadDeadline(deadline);
  SetWriteDeadline(deadline);
}

void Handle::SetReadDeadline(Time deadline) {
  endpoint().SetDeadline(IoMode::kRead, internal::ToNanos(deadline));
}

void Handle::SetWriteDeadline(Time deadline) {
  endpoint().SetDeadline(IoMode::kWrite, internal::ToNanos(deadline));
}

std::string Handle::local_address() const { return endpoint().local_address(); }

int Handle::native_handle() const { return endpoint().fd(); }

absl::Status Handle::SetReadBuffer(int bytes) { return SetOption(SOL_SOCKET, SO_RCVBUF, bytes); }

absl::Status Handle::SetWriteBuffer(int bytes) { return SetOption(SOL_SOCKET, SO_SNDBUF, bytes); }

absl::Status Handle::SetOption(int level, int name, int value) {
  return SetOption(level, name, &value, sizeof(value));
}

absl::Status Handle::SetOption(int level, int name, const void* value, std::size_t size) {
  return RunSocketOperation(endpoint(), "set an option of", [&](int fd) {
    return ToIoResult(setsockopt(fd, level, name, value, size));
  });
}

absl::StatusOr<int> Handle::GetOption(int level, int name) const {
  int value = 0;
  socklen_t size = sizeof(value);
  absl::Status status = RunSocketOperation(endpoint(), "get an option of", [&](int fd) {
    return ToIoResult(getsockopt(fd, level, name, &value, &size));
  });
  if (!status.ok()) return status;
  return value;
}

}  // namespace weft::net
