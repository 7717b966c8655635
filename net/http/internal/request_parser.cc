#include "weft/net/http/internal/request_parser.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "weft/net/http/internal/syntax.h"

namespace weft::net::http::internal {
namespace {

// A chunk of one byte has five bytes of framing. Much more than that wastes the server's time
// without counting toward max_body_bytes.
constexpr std::uint64_t kMaxFramingPerBodyByte = 16;
// Limits of this size cannot be reached, and the arithmetic on them cannot overflow.
constexpr std::uint64_t kMaxSizeLimit = std::uint64_t{1} << 58;

RequestParser& GetParser(llhttp_t* llhttp) { return *static_cast<RequestParser*>(llhttp->data); }

// Removes the first line of `text`, which contains a CRLF, and returns it without that.
std::string_view ConsumeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\r'));
  text.remove_prefix(line.size() + 2);
  return line;
}

}  // namespace

// A callback returns 0 to continue.
llhttp_settings_t RequestParser::MakeCallbacks() {
  llhttp_settings_t callbacks;
  llhttp_settings_init(&callbacks);
  callbacks.on_version_complete = [](llhttp_t* llhttp) {
    if (llhttp->http_major == 1) return 0;
    GetParser(llhttp).Refuse(505, "this server supports HTTP/1.0 and HTTP/1.1");
    return -1;
  };
  callbacks.on_chunk_header = [](llhttp_t* llhttp) {
    GetParser(llhttp).CheckBodySize(llhttp->content_length);
    return GetParser(llhttp).error_ ? -1 : 0;
  };
  callbacks.on_body = [](llhttp_t* llhttp, const char* data, std::size_t size) {
    RequestParser& parser = GetParser(llhttp);
    std::copy_n(data, size, parser.output_.begin());
    parser.output_ = parser.output_.subspan(size);
    parser.body_size_ += size;
    return 0;
  };
  callbacks.on_message_complete = [](llhttp_t* llhttp) -> int {
    GetParser(llhttp).is_complete_ = true;
    return HPE_PAUSED;
  };
  return callbacks;
}

RequestParser::RequestParser(std::size_t max_header_bytes, std::uint64_t max_body_bytes)
    : max_header_bytes_(std::min<std::uint64_t>(max_header_bytes, kMaxSizeLimit)),
      max_body_bytes_(std::min(max_body_bytes, kMaxSizeLimit)) {
  static const llhttp_settings_t kCallbacks = MakeCallbacks();
  llhttp_init(&llhttp_, HTTP_REQUEST, &kCallbacks);
  llhttp_.data = this;
  // RFC 9110 treats a higher minor version as the highest that the server supports.
  llhttp_set_lenient_version(&llhttp_, 1);
}

void RequestParser::Reset() {
  llhttp_reset(&llhttp_);
  text_.clear();
  head_.headers.clear();
  head_ = {.headers = std::move(head_.headers)};
  raw_head_size_ = parsed_size_ = method_size_ = 0;
  body_size_ = framing_size_ = 0;
  is_head_complete_ = is_complete_ = false;
  error_.reset();
}

void RequestParser::Refuse(int status_code, std::string_view reason) {
  if (!error_) error_ = {.status_code = status_code, .reason = std::string(reason)};
}

std::size_t RequestParser::Execute(std::string_view input) {
  const llhttp_errno_t result = llhttp_execute(&llhttp_, input.data(), input.size());
  if (result == HPE_PAUSED) return llhttp_get_error_pos(&llhttp_) - input.data();
  if (result != HPE_OK) Refuse(400, llhttp_get_error_reason(&llhttp_));
  return input.size();
}

std::size_t RequestParser::ParseHead(std::string_view input) {
  input = input.substr(0, max_header_bytes_ - raw_head_size_);
  // Empty lines may precede the request line.
  std::size_t offset = has_started() ? 0 : std::min(input.find_first_not_of("\r\n"), input.size());
  // llhttp's own option for bare LF fails on a request line, and would apply to chunks too.
  bool is_at_end = false;
  while (offset < input.size() && !is_at_end) {
    const std::size_t line_end = std::min(input.find('\n', offset), input.size());
    text_ += input.substr(offset, line_end - offset);
    offset = line_end;
    if (offset == input.size()) break;
    if (!text_.ends_with('\r')) text_ += '\r';
    text_ += input[offset++];
    is_at_end = text_.ends_with("\n\r\n");
  }
  raw_head_size_ += offset;
  ParseNewText();
  if (error_) return offset;
  if (is_at_end) {
    FinishHead();
  } else if (raw_head_size_ == max_header_bytes_) {
    const bool is_in_request_line = has_started() && !text_.contains('\n');
    Refuse(
        is_in_request_line ? 414 : 431,
        absl::StrCat("the request line and header may have at most ", max_header_bytes_, " bytes"));
  }
  return offset;
}

void RequestParser::ParseNewText() {
  if (method_size_ == 0 && !ParseMethod()) return;
  Execute(std::string_view(text_).substr(std::exchange(parsed_size_, text_.size())));
  // llhttp accepts such a line as HTTP/0.9.
  if (llhttp_.http_major == 0 && text_.contains('\n')) {
    Refuse(400, "the request line has no HTTP version");
  }
}

// Returns whether the method is complete and valid.
bool RequestParser::ParseMethod() {
  while (parsed_size_ < text_.size() && kTokenChars.contains(text_[parsed_size_])) ++parsed_size_;
  if (parsed_size_ == text_.size()) return false;
  if (parsed_size_ == 0 || text_[parsed_size_] != ' ') {
    Refuse(400, "the request does not start with a method and a space");
  } else if (text_.starts_with("CONNECT ")) {
    Refuse(501, "this server does not support CONNECT");
  } else {
    // llhttp accepts only a fixed list of methods, and some of them with protocols other than HTTP.
    // The method does not affect a request's framing, so llhttp always gets this one.
    Execute("PUT");
    method_size_ = parsed_size_;
  }
  return !error_;
}

void RequestParser::FinishHead() {
  head_.is_http_1_0 = llhttp_.http_minor == 0;
  head_.allows_keep_alive = llhttp_should_keep_alive(&llhttp_) != 0;
  if ((llhttp_.flags & F_CHUNKED) == 0) head_.content_length = llhttp_.content_length;
  SplitLines();
  InterpretFields();
  InterpretTarget();
  CheckBodySize(head_.content_length.value_or(0));
  is_head_complete_ = !error_;
}

// llhttp has checked the syntax of every line.
void RequestParser::SplitLines() {
  std::string_view rest = text_;
  const std::string_view request_line = ConsumeLine(rest);
  head_.method = request_line.substr(0, method_size_);
  const std::string_view target_and_version = TrimWhitespace(request_line.substr(method_size_));
  head_.target = target_and_version.substr(0, target_and_version.find(' '));
  for (std::string_view line; !(line = ConsumeLine(rest)).empty();) {
    const std::size_t colon_index = line.find(':');
    head_.headers.push_back({.name = line.substr(0, colon_index),
                             .value = TrimWhitespace(line.substr(colon_index + 1))});
  }
}

void RequestParser::InterpretFields() {
  int host_count = 0;
  for (const auto& [name, value] : head_.headers) {
    if (absl::EqualsIgnoreCase(name, "Host")) {
      ++host_count;
      head_.host = value;
    } else if (absl::EqualsIgnoreCase(name, "Transfer-Encoding")) {
      if (head_.is_http_1_0) return Refuse(400, "HTTP/1.0 does not have Transfer-Encoding");
      if (head_.content_length || value.empty()) {
        return Refuse(400, "the last transfer coding must be chunked");
      }
      if (!absl::EqualsIgnoreCase(value, "chunked")) {
        return Refuse(501, "this server supports only the transfer coding chunked");
      }
    } else if (absl::EqualsIgnoreCase(name, "Expect") && !head_.is_http_1_0) {
      if (!absl::EqualsIgnoreCase(value, "100-continue")) {
        return Refuse(417, "this server supports only the expectation 100-continue");
      }
      head_.expects_continue = !is_complete_;
    }
  }
  if (host_count > 1) return Refuse(400, "the request has more than one Host field");
  if (host_count == 0 && !head_.is_http_1_0) return Refuse(400, "the request has no Host field");
  if (!IsValidAuthority(head_.host)) Refuse(400, "the Host field is invalid");
}

void RequestParser::InterpretTarget() {
  std::string_view rest = head_.target;
  if (rest == "*" && head_.method == "OPTIONS") return;
  if (rest.contains('#')) return Refuse(400, "the target has a fragment");
  if (!rest.starts_with('/')) {
    if (!absl::StartsWithIgnoreCase(rest, "http://") &&
        !absl::StartsWithIgnoreCase(rest, "https://")) {
      return Refuse(400, "the target is neither a path nor an HTTP URI");
    }
    rest.remove_prefix(rest.find("//") + 2);
    head_.host = rest.substr(0, rest.find_first_of("/?"));
    rest.remove_prefix(head_.host.size());
    if (RemovePort(head_.host).empty() || !IsValidAuthority(head_.host)) {
      return Refuse(400, "the target's host is invalid");
    }
  }
  const std::string_view path = rest.substr(0, rest.find('?'));
  if (path.size() < rest.size()) head_.query = rest.substr(path.size() + 1);
  head_.path = head_.raw_path = path.empty() ? "/" : path;
  if (!path.contains('%')) return;
  decoded_path_.clear();
  // A null byte would truncate the path in a C function.
  if (!AppendPercentDecoded(path, decoded_path_) || decoded_path_.contains('\0')) {
    return Refuse(400, "the path has an invalid percent-encoding");
  }
  head_.path = decoded_path_;
}

void RequestParser::CheckBodySize(std::uint64_t additional_size) {
  if (additional_size <= max_body_bytes_ - body_size_) return;
  Refuse(413, absl::StrCat("the body may have at most ", max_body_bytes_, " bytes"));
}

std::uint64_t RequestParser::GetMaxFramingSize() const {
  return max_header_bytes_ + (kMaxFramingPerBodyByte * body_size_);
}

RequestParser::BodyProgress RequestParser::ParseBody(std::string_view input,
                                                     std::span<char> output) {
  // Decoding never expands the input. Only the last byte can exceed the limit on the framing.
  input = input.substr(
      0, std::min<std::uint64_t>(output.size(), GetMaxFramingSize() - framing_size_ + 1));
  output_ = output;
  const std::size_t consumed_size = Execute(input);
  const std::size_t decoded_size = output.size() - output_.size();
  framing_size_ += consumed_size - decoded_size;
  if (framing_size_ > GetMaxFramingSize()) {
    Refuse(400, "the chunk extensions or the trailer fields are too long");
  }
  return {.consumed_size = consumed_size, .decoded_size = decoded_size};
}

}  // namespace weft::net::http::internal
