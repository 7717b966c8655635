#ifndef WEFT_NET_HTTP_INTERNAL_REQUEST_BODY_H_
#define WEFT_NET_HTTP_INTERNAL_REQUEST_BODY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/time.h"
#include "weft/net/http/internal/connection_input.h"
#include "weft/net/http/internal/request_parser.h"
#include "weft/net/http/internal/response_writer.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net::http::internal {

// The body of the request whose head `parser` has parsed. It records failures in `parser`.
class RequestBody final : public InputStream {
 public:
  RequestBody(ConnectionInput& input, RequestParser& parser, ResponseWriter& response,
              Duration body_timeout)
      : input_(input), parser_(parser), response_(response), body_timeout_(body_timeout) {}

  // Discards the part of the body that has been received. It does not wait.
  void DiscardBuffered();
  // Returns whether the rest of the body is known to be cheaper to discard than a new connection.
  bool IsRestDiscardable() const;
  // Discards the rest of the body, and returns whether it was valid.
  bool DiscardRest();

 private:
  absl::StatusOr<std::size_t> DoRead(const Context& context, std::span<char> buffer) override;
  std::string GetSourceName() const override { return "the request's body"; }

  bool IsFinished() const { return parser_.is_complete() || parser_.error(); }
  std::size_t DecodeBuffered(std::span<char> buffer);
  // It fails only if `context` ends. Any other failure becomes the parser's error.
  absl::Status WaitForInput(const Context& context);

  ConnectionInput& input_;
  RequestParser& parser_;
  ResponseWriter& response_;
  const Duration body_timeout_;
  // The block of kBodyBlockSize bytes that is being read, and the time spent waiting for it.
  std::uint64_t block_index_ = 0;
  Duration block_wait_time_{};
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_REQUEST_BODY_H_
