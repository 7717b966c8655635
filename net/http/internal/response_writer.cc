#include "weft/net/http/internal/response_writer.h"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "weft/net/http/internal/syntax.h"
#include "weft/net/http/internal/timeouts.h"

namespace weft::net::http::internal {
namespace {

// The maximum size of a body that is buffered, and that therefore gets a Content-Length.
constexpr std::size_t kMaxBufferedBodySize = 16 << 10;

std::optional<std::uint64_t> ParseContentLength(std::string_view text) {
  std::uint64_t length = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), length);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return length;
}

bool HasCloseOption(std::string_view connection_options) {
  for (const std::string_view option : absl::StrSplit(connection_options, ',')) {
    if (absl::EqualsIgnoreCase(TrimWhitespace(option), "close")) return true;
  }
  return false;
}

// strftime would use the names of the current locale.
std::string FormatDateField(std::time_t time) {
  constexpr std::string_view kWeekdays = "MonTueWedThuFriSatSun";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const absl::CivilSecond date = absl::CivilSecond(1970) + time;
  const auto pad = [](int number) { return absl::Dec(number, absl::kZeroPad2); };
  return absl::StrCat(
      "Date: ", kWeekdays.substr(3UZ * std::to_underlying(absl::GetWeekday(date)), 3), ", ",
      pad(date.day()), " ", kMonths.substr(3UZ * (date.month() - 1), 3), " ", date.year(), " ",
      pad(date.hour()), ":", pad(date.minute()), ":", pad(date.second()), " GMT\r\n");
}

}  // namespace

void ResponseWriter::Begin(const RequestHead& head, bool has_head_method) {
  has_head_method_ = has_head_method;
  is_http_1_0_ = head.is_http_1_0;
  is_continue_pending_ = expects_continue_ = head.expects_continue;
  is_keep_alive_ = head.allows_keep_alive;
  framing_ = Framing::kUncommitted;
  ClearContent();
}

void ResponseWriter::ClearContent() {
  status_code_ = 200;
  fields_.clear();
  content_length_.reset();
  buffered_body_.clear();
  body_size_ = 0;
  is_header_final_ = false;
  error_ = absl::OkStatus();
}

void ResponseWriter::ReplaceWithError(int status_code, std::string_view message) {
  ClearContent();
  SendError(status_code, message).IgnoreError();  // It only buffers a message of this size.
}

bool ResponseWriter::CheckHeaderMutable(std::string_view operation) {
  if (!is_header_final_) return true;
  error_.Update(absl::FailedPreconditionError(
      absl::StrCat("the response's ", operation, " was changed after the first Write or Flush")));
  return false;
}

void ResponseWriter::SetStatus(int status_code) {
  if (!CheckHeaderMutable("status")) return;
  if (status_code >= 200 && status_code <= 599) {
    status_code_ = status_code;
  } else {
    error_.Update(absl::InvalidArgumentError(absl::StrCat(
        "the response's status code is ", status_code, "; it must be from 200 to 599")));
  }
}

void ResponseWriter::AddHeader(std::string_view name, std::string_view value) {
  if (!CheckHeaderMutable("header")) return;
  if (!IsToken(name)) {
    error_.Update(absl::InvalidArgumentError(
        absl::StrCat("the response's field name `", absl::CEscape(name), "` is not a token")));
  } else if (absl::EqualsIgnoreCase(name, "Content-Length")) {
    content_length_ = ParseContentLength(TrimWhitespace(value));
    if (!content_length_) {
      error_.Update(absl::InvalidArgumentError(absl::StrCat(
          "the response's Content-Length `", absl::CEscape(value), "` is not a number")));
    }
  } else if (absl::EqualsIgnoreCase(name, "Connection")) {
    if (HasCloseOption(value)) DisableKeepAlive();
  } else if (!absl::EqualsIgnoreCase(name, "Transfer-Encoding")) {
    absl::StrAppend(&fields_, name, ": ", value, "\r\n");
    const auto value_end = fields_.end() - 2;
    std::replace_if(
        value_end - value.size(), value_end,
        [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; }, ' ');
  }
}

void ResponseWriter::RemoveHeader(std::string_view name) {
  if (!CheckHeaderMutable("header")) return;
  if (absl::EqualsIgnoreCase(name, "Content-Length")) content_length_.reset();
  for (std::size_t offset = 0; (offset = FindField(name)) != std::string::npos;) {
    fields_.erase(offset, fields_.find('\n', offset) + 1 - offset);
  }
}

std::size_t ResponseWriter::FindField(std::string_view name) const {
  const std::string_view fields = fields_;
  for (std::size_t offset = 0; offset < fields.size(); offset = fields.find('\n', offset) + 1) {
    const std::string_view line = fields.substr(offset);
    if (absl::EqualsIgnoreCase(line.substr(0, line.find(':')), name)) return offset;
  }
  return std::string::npos;
}

bool ResponseWriter::AllowsBody() const {
  return status_code_ != 204 && status_code_ != 205 && status_code_ != 304;
}

absl::Status ResponseWriter::DoWrite(const Context& context,
                                     absl::Span<const std::string_view> parts,
                                     std::size_t& bytes_written) {
  is_header_final_ = true;
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  if (!error_.ok() || size == 0) return error_;
  if (!AllowsBody()) {
    return absl::FailedPreconditionError(
        absl::StrCat("a response with status ", status_code_, " cannot have a body"));
  }
  if (content_length_ && size > *content_length_ - body_size_) {
    error_ = absl::FailedPreconditionError(absl::StrCat(
        "the response's body is longer than its Content-Length of ", *content_length_));
    return error_;
  }
  body_size_ += size;
  if (has_head_method_) {
    bytes_written = size;
    return absl::OkStatus();
  }
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const std::string_view block = part.substr(0, kBodyBlockSize);
      if (buffered_body_.size() + block.size() <= kMaxBufferedBodySize) {
        buffered_body_ += block;
      } else if (!Send(context, block, /*is_last=*/false).ok()) {
        return error_;
      }
      bytes_written += block.size();
      part.remove_prefix(block.size());
    }
  }
  return absl::OkStatus();
}

absl::Status ResponseWriter::DoFlush(const Context& context) {
  is_header_final_ = true;
  return error_.ok() ? Send(context, {}, /*is_last=*/false) : error_;
}

absl::Status ResponseWriter::Validate() const {
  if (!error_.ok() || has_head_method_ || !AllowsBody() ||
      body_size_ == content_length_.value_or(body_size_)) {
    return error_;
  }
  return absl::FailedPreconditionError(absl::StrCat("the response's body has ", body_size_,
                                                    " bytes, but its Content-Length is ",
                                                    *content_length_));
}

absl::Status ResponseWriter::Send(const Context& context, std::string_view data, bool is_last) {
  output_.clear();
  if (!is_committed()) Commit(is_last);
  const bool is_chunked = framing_ == Framing::kChunked && !has_head_method_;
  const std::size_t size = buffered_body_.size() + data.size();
  const std::string_view chunk_end = is_chunked && size > 0 ? "\r\n" : "";
  if (!chunk_end.empty()) absl::StrAppend(&output_, absl::Hex(size), "\r\n");
  output_ += buffered_body_;
  buffered_body_.clear();
  if (!data.empty()) {
    error_ = WriteToStream(context, {output_, data, chunk_end});
    return error_;
  }
  // A write of a single part can share a system call with those of other connections.
  output_ += chunk_end;
  if (is_chunked && is_last) output_ += "0\r\n\r\n";
  if (!output_.empty()) error_ = WriteToStream(context, {output_});
  return error_;
}

void ResponseWriter::Commit(bool is_last) {
  if (expects_continue_) {
    // Without "100 Continue", it is unknown whether the client will send the body.
    const std::lock_guard lock(continue_mutex_);
    if (std::exchange(is_continue_pending_, false)) DisableKeepAlive();
  }
  if (stop_.done()) DisableKeepAlive();

  absl::StrAppend(&output_, "HTTP/1.1 ", status_code_, " ", GetReasonPhrase(status_code_), "\r\n",
                  fields_);
  if (FindField("Date") == std::string::npos) AppendDateField();
  const bool may_have_body = AllowsBody() && (body_size_ > 0 || !is_last);
  if (may_have_body && FindField("Content-Type") == std::string::npos) {
    output_ += "Content-Type: text/plain; charset=utf-8\r\n";
  }
  AppendFramingField(is_last);
  if (!is_keep_alive_) {
    output_ += "Connection: close\r\n";
  } else if (is_http_1_0_) {
    output_ += "Connection: keep-alive\r\n";
  }
  output_ += "\r\n";
}

void ResponseWriter::AppendFramingField(bool is_last) {
  framing_ = Framing::kKnownLength;
  if (!AllowsBody()) {
    // The other two status codes imply that there is no body.
    if (status_code_ == 205) output_ += "Content-Length: 0\r\n";
  } else if (content_length_ || is_last) {
    // A handler of HEAD that writes nothing does not reveal the length of the body for GET.
    if (has_head_method_ && !content_length_ && body_size_ == 0) return;
    absl::StrAppend(&output_, "Content-Length: ", content_length_.value_or(body_size_), "\r\n");
  } else if (is_http_1_0_) {
    framing_ = Framing::kCloseDelimited;
    DisableKeepAlive();
  } else {
    framing_ = Framing::kChunked;
    output_ += "Transfer-Encoding: chunked\r\n";
  }
}

void ResponseWriter::AppendDateField() {
  const std::time_t now = std::time(nullptr);
  if (std::exchange(date_field_time_, now) != now) date_field_ = FormatDateField(now);
  output_ += date_field_;
}

absl::Status ResponseWriter::SendContinue() {
  if (!expects_continue_) return absl::OkStatus();
  const std::lock_guard lock(continue_mutex_);
  if (!std::exchange(is_continue_pending_, false)) return absl::OkStatus();
  return WriteToStream(Context::Background(), {"HTTP/1.1 100 Continue\r\n\r\n"});
}

absl::Status ResponseWriter::WriteToStream(const Context& context,
                                           absl::Span<const std::string_view> parts) {
  Stream& stream = input_.stream();
  stream.SetWriteDeadline(GetDeadline(body_timeout_));
  absl::Status status = stream.WriteV(context, parts);
  if (!status.ok()) {
    input_.SetFailure(status);
    stream.Abort();
  }
  return status;
}

}  // namespace weft::net::http::internal
