// Parses one request at a time, as its bytes arrive. It does no I/O.
//
// llhttp checks the syntax and decodes the body's framing. This class adds the size limits, bare LF
// line endings, extension methods, and the rules of RFC 9112 for the target and for the fields
// Host, Expect and Transfer-Encoding. The result does not depend on how the input is split.

#ifndef WEFT_NET_HTTP_INTERNAL_REQUEST_PARSER_H_
#define WEFT_NET_HTTP_INTERNAL_REQUEST_PARSER_H_

#include <llhttp.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/net/http/request.h"

namespace weft::net::http::internal {

// Why a request is refused.
struct RequestError {
  int status_code;
  std::string reason;  // It contains none of the client's text.
};

class RequestParser {
 public:
  struct BodyProgress {
    std::size_t consumed_size;
    std::size_t decoded_size;
  };

  RequestParser(std::size_t max_header_bytes, std::uint64_t max_body_bytes);
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;

  // Prepares for the next request. The buffers keep their capacity.
  void Reset();

  // Returns the number of bytes consumed, which is all of `input` unless the head ends or is
  // refused. Call it until is_head_complete() or error().
  std::size_t ParseHead(std::string_view input);

  // Decodes part of `input` into `output`, neither of which may be empty. Call it after the head,
  // until is_complete() or error().
  BodyProgress ParseBody(std::string_view input, std::span<char> output);

  // Sets error(), unless it is set already.
  void Refuse(int status_code, std::string_view reason);

  // Whether a byte of the request line has arrived.
  bool has_started() const { return !text_.empty(); }
  bool is_head_complete() const { return is_head_complete_; }
  bool is_complete() const { return is_complete_; }
  const std::optional<RequestError>& error() const { return error_; }
  // It is valid once the head is complete, and until Reset.
  const RequestHead& head() const { return head_; }
  // It is valid after an error too.
  bool has_head_method() const { return text_.starts_with("HEAD "); }
  // The number of bytes of the body that have been decoded.
  std::uint64_t body_size() const { return body_size_; }

 private:
  static llhttp_settings_t MakeCallbacks();

  // Returns the number of bytes that llhttp consumed.
  std::size_t Execute(std::string_view input);
  void ParseNewText();
  bool ParseMethod();
  void FinishHead();
  void SplitLines();
  void InterpretFields();
  void InterpretTarget();
  void CheckBodySize(std::uint64_t additional_size);
  std::uint64_t GetMaxFramingSize() const;

  const std::size_t max_header_bytes_;
  const std::uint64_t max_body_bytes_;
  llhttp_t llhttp_{};

  std::string text_;  // The head so far, with CRLF line endings.
  std::size_t raw_head_size_ = 0;
  std::size_t parsed_size_ = 0;  // The size of the prefix of `text_` that has been checked.
  std::size_t method_size_ = 0;  // It is 0 until the method is complete.
  std::string decoded_path_;
  RequestHead head_;

  std::span<char> output_;  // The unused part of ParseBody's `output`.
  std::uint64_t body_size_ = 0;
  std::uint64_t framing_size_ = 0;  // Counts chunk sizes, chunk extensions and trailer fields.

  bool is_head_complete_ = false;
  bool is_complete_ = false;
  std::optional<RequestError> error_;
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_REQUEST_PARSER_H_
