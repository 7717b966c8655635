#include "weft/net/internal/io_result.h"

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "weft/sync/context.h"

namespace weft::internal {

absl::Status ToStatus(IoError error, std::string_view prefix, const Context& context) {
  using enum absl::StatusCode;
  const auto make_status = [&](absl::StatusCode code, std::string_view cause) {
    return absl::Status(code, absl::StrCat(prefix, ": ", cause));
  };
  // The peer is unreachable. Abseil's kDeadlineExceeded would suggest one of the caller's
  // deadlines.
  if (error == IoError{ETIMEDOUT}) return make_status(kUnavailable, strerrordesc_np(ETIMEDOUT));
  // Abseil's releases map this value to different codes.
  if (error == IoError{EADDRINUSE}) return make_status(kAlreadyExists, strerrordesc_np(EADDRINUSE));
  switch (error) {
    case IoError::kClosed:
      return make_status(kCancelled, "closed");
    case IoError::kDeadlineExceeded:
      return make_status(kDeadlineExceeded, "deadline exceeded");
    case IoError::kContextEnded: {
      const absl::Status context_status = context.status();
      return make_status(context_status.code(), context_status.message());
    }
    case IoError::kUnexpectedEof:
      return make_status(kOutOfRange, "end of stream");
    case IoError::kMessageTruncated:
      return make_status(kResourceExhausted, "the message is longer than the buffer");
    default:
      return absl::ErrnoToStatus(std::to_underlying(error), prefix);
  }
}

}  // namespace weft::internal
