#include "weft/net/http/internal/request_body.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/net/http/internal/timeouts.h"
#include "weft/scheduler/go.h"

namespace weft::net::http::internal {
namespace {

// This is Go's value.
constexpr std::uint64_t kMaxDiscardSize = 256 << 10;

absl::Status ToStatus(const RequestError& error) {
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
  if (error.status_code == 408) code = absl::StatusCode::kDeadlineExceeded;
  if (error.status_code == 413) code = absl::StatusCode::kResourceExhausted;
  return {code, absl::StrCat("read the request's body: ", error.reason)};
}

}  // namespace

absl::StatusOr<std::size_t> RequestBody::DoRead(const Context& context, std::span<char> buffer) {
  if (absl::Status status = response_.SendContinue(); !status.ok()) return status;
  std::size_t size = 0;
  while (size == 0 && !buffer.empty() && !IsFinished()) {
    if (!input_.buffered().empty()) {
      size = DecodeBuffered(buffer);
      if (parser_.is_complete()) input_.ResumeReadAhead();
    } else if (absl::Status status = WaitForInput(context); !status.ok()) {
      return status;
    }
  }
  if (parser_.error()) return ToStatus(*parser_.error());
  return size;
}

std::size_t RequestBody::DecodeBuffered(std::span<char> buffer) {
  const auto [consumed_size, decoded_size] = parser_.ParseBody(input_.buffered(), buffer);
  input_.Consume(consumed_size);
  return decoded_size;
}

absl::Status RequestBody::WaitForInput(const Context& context) {
  const std::uint64_t block_index = parser_.body_size() / kBodyBlockSize;
  if (std::exchange(block_index_, block_index) != block_index) block_wait_time_ = {};
  const Time start_time = Now();
  absl::Status status = input_.Fill(context, GetDeadline(body_timeout_ - block_wait_time_));
  block_wait_time_ += Now() - start_time;
  if (status.ok() || (context.done() && !input_.HasFailed())) return status;
  if (absl::IsDeadlineExceeded(status)) {
    parser_.Refuse(408, "the body did not arrive in time");
    input_.SetFailure(status);
  } else {
    parser_.Refuse(400, "the connection ended before the body did");
  }
  return absl::OkStatus();
}

void RequestBody::DiscardBuffered() {
  std::array<char, 1024> scratch;
  while (!IsFinished() && !input_.buffered().empty()) DecodeBuffered(scratch);
}

bool RequestBody::IsRestDiscardable() const {
  if (IsFinished()) return !parser_.error();
  const std::optional<std::uint64_t> length = parser_.head().content_length;
  return length && *length - parser_.body_size() <= kMaxDiscardSize;
}

bool RequestBody::DiscardRest() {
  while (!IsFinished() && WaitForInput(Context::Background()).ok()) DiscardBuffered();
  return !parser_.error();
}

}  // namespace weft::net::http::internal
