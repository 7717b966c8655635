// The result type of this package's internal I/O. Unlike absl::Status it never allocates, so it can
// be used inside the runtime and for frequent errors such as EAGAIN.

#ifndef WEFT_NET_INTERNAL_IO_RESULT_H_
#define WEFT_NET_INTERNAL_IO_RESULT_H_

#include <sys/types.h>

#include <cerrno>
#include <expected>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "weft/sync/context.h"

namespace weft::internal {

// Any errno value, or one of the negative conditions that this package detects itself.
enum class IoError : int {
  kWouldBlock = EAGAIN,
  kInterrupted = EINTR,

  kClosed = -1,  // Close was called on this side.
  kDeadlineExceeded = -2,
  kContextEnded = -3,
  kUnexpectedEof = -4,
  kMessageTruncated = -5,
};

template <class T = void>
using IoResult = std::expected<T, IoError>;

constexpr bool IsErrno(IoError error) { return std::to_underlying(error) > 0; }

constexpr std::unexpected<IoError> ErrnoError(int error_number) {
  return std::unexpected(IoError{error_number});
}

template <class T>
constexpr bool HasError(const IoResult<T>& result, IoError error) {
  return !result.has_value() && result.error() == error;
}

// Converts the value that a system call has just returned. A negative one stands for errno.
template <class T = void>
IoResult<T> ToIoResult(ssize_t return_value) {
  if (return_value < 0) return ErrnoError(errno);
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return static_cast<T>(return_value);
  }
}

// Returns a status whose message is "<prefix>: <cause>". For kContextEnded, `context` supplies the
// code and the cause.
absl::Status ToStatus(IoError error, std::string_view prefix, const Context& context);

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_IO_RESULT_H_
