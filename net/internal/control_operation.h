// Operations that use a descriptor without waiting for it, like Go's RawConn.Control.

#ifndef WEFT_NET_INTERNAL_CONTROL_OPERATION_H_
#define WEFT_NET_INTERNAL_CONTROL_OPERATION_H_

#include <cerrno>
#include <string_view>

#include "absl/status/status.h"
#include "weft/net/internal/endpoint.h"
#include "weft/net/internal/io_result.h"

namespace weft::internal {

// Runs `call()`, which returns an IoResult<>, while `endpoint` cannot be closed. `operation` names
// the call in the error message.
template <class F>
absl::Status RunControlOperation(Endpoint& endpoint, std::string_view operation, F call) {
  Endpoint::IoLock lock(endpoint, IoMode::kControl, nullptr);
  const IoResult<> result = lock.CheckUsable().and_then(call);
  return result ? absl::OkStatus() : endpoint.MakeStatus(operation, result.error());
}

// Like RunControlOperation, for a `call(fd)` that needs a socket.
template <class F>
absl::Status RunSocketOperation(Endpoint& endpoint, std::string_view operation, F call) {
  return RunControlOperation(endpoint, operation, [&]() -> IoResult<> {
    return endpoint.fd() < 0 ? ErrnoError(ENOTSOCK) : call(endpoint.fd());
  });
}

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_CONTROL_OPERATION_H_
