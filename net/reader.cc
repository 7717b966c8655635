#include "weft/net/reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"

namespace weft::net {
namespace {

constexpr std::size_t kInitialBufferSize = 4096;

}  // namespace

Reader& Reader::operator=(Reader&& other) noexcept {
  source_ = std::exchange(other.source_, nullptr);
  line_limit_ = other.line_limit_;
  buffer_ = std::exchange(other.buffer_, {});
  begin_ = std::exchange(other.begin_, 0);
  end_ = std::exchange(other.end_, 0);
  return *this;
}

InputStream& Reader::source() const {
  if (source_ == nullptr) internal::Fatal("a net::Reader was used after it had been moved from");
  return *source_;
}

absl::StatusOr<std::string_view> Reader::ReadLine() { return ReadLine(Context::Background()); }

absl::StatusOr<std::string_view> Reader::ReadLine(const Context& context) {
  // The limit allows one more byte for a carriage return, unless the sum overflows.
  const auto length = FindDelimiter(context, '\n', std::max(line_limit_, line_limit_ + 1));
  const bool is_unterminated = absl::IsOutOfRange(length.status()) && !buffered().empty();
  if (!length.ok() && !is_unterminated) return length.status();
  std::string_view line = buffered().substr(0, length.value_or(std::string_view::npos));
  const std::size_t consumed_size = line.size() + (is_unterminated ? 0 : 1);
  if (!is_unterminated && line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() > line_limit_) return MakeLineTooLongError();
  begin_ += consumed_size;
  return line;
}

absl::StatusOr<std::string_view> Reader::ReadUntil(char delimiter) {
  return ReadUntil(Context::Background(), delimiter);
}

absl::StatusOr<std::string_view> Reader::ReadUntil(const Context& context, char delimiter) {
  const absl::StatusOr<std::size_t> length = FindDelimiter(context, delimiter, line_limit_);
  if (!length.ok()) return length.status();
  const std::string_view field = buffered().substr(0, *length);
  begin_ += *length + 1;
  return field;
}

absl::StatusOr<std::size_t> Reader::DoRead(const Context& context, std::span<char> buffer) {
  if (buffered().empty()) {
    if (buffer.empty() || buffer.size() >= kInitialBufferSize)
      return source().Read(context, buffer);
    absl::Status status = FillBuffer(context);
    if (!status.ok() && !absl::IsOutOfRange(status)) return status;
  }
  return ConsumeBuffered(buffer);
}

absl::Status Reader::DoReadFull(const Context& context, std::span<char> buffer,
                                std::size_t& bytes_read) {
  absl::Status status;
  std::size_t total_size = ConsumeBuffered(buffer);
  while (status.ok() && total_size < buffer.size()) {
    if (buffer.size() - total_size >= kInitialBufferSize) {
      std::size_t unbuffered_size = 0;
      status = source().ReadFull(context, buffer.subspan(total_size), &unbuffered_size);
      total_size += unbuffered_size;
    } else {
      status = FillBuffer(context);
      total_size += ConsumeBuffered(buffer.subspan(total_size));
    }
  }
  bytes_read = total_size;
  return status;
}

absl::StatusOr<std::size_t> Reader::FindDelimiter(const Context& context, char delimiter,
                                                  std::size_t max_length) {
  for (std::size_t searched_size = 0;;) {
    const std::size_t index = buffered().find(delimiter, searched_size);
    searched_size = std::min(index, buffered().size());
    if (searched_size > max_length) return MakeLineTooLongError();
    if (index != std::string_view::npos) return index;
    if (absl::Status status = FillBuffer(context); !status.ok()) return status;
  }
}

absl::Status Reader::FillBuffer(const Context& context) {
  if (begin_ > 0) {
    std::ranges::copy(buffered(), buffer_.begin());
    end_ -= begin_;
    begin_ = 0;
  }
  if (end_ == buffer_.size()) buffer_.resize(std::max(kInitialBufferSize, 2 * end_));
  const absl::StatusOr<std::size_t> size = source().Read(context, std::span(buffer_).subspan(end_));
  if (!size.ok()) return size.status();
  if (*size == 0) {
    return absl::OutOfRangeError(absl::StrCat("read from ", GetSourceName(), ": end of stream"));
  }
  end_ += *size;
  return absl::OkStatus();
}

std::size_t Reader::ConsumeBuffered(std::span<char> destination) {
  const std::size_t size = buffered().copy(destination.data(), destination.size());
  begin_ += size;
  return size;
}

absl::Status Reader::MakeLineTooLongError() const {
  return absl::ResourceExhaustedError(absl::StrCat(
      "read from ", GetSourceName(), ": a line is longer than ", line_limit_, " bytes"));
}

}  // namespace weft::net
