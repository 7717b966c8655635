#include "weft/examples/servers/resp.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace examples::resp {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
// A bulk string's buffer starts at this size, and doubles each time it is full.
constexpr std::size_t kMinBulkGrowth = 4096;

// Parses the number in a header such as "$3\r".
std::optional<std::int64_t> ParseHeader(std::string_view line) {
  if (!absl::ConsumeSuffix(&line, "\r")) return std::nullopt;
  return ParseInteger(line.substr(1));
}

// Removes one byte, or one escape sequence, from the nonempty `text` of a quoted argument.
char ConsumeQuotedByte(std::string_view& text, char quote) {
  const auto consume = [&](std::size_t size, char byte) {
    text.remove_prefix(size);
    return byte;
  };
  if (text[0] != '\\' || text.size() < 2) return consume(1, text[0]);
  if (quote == '\'') return text[1] == '\'' ? consume(2, '\'') : consume(1, '\\');
  if (std::uint8_t byte = 0;
      text[1] == 'x' && text.size() >= 4 &&
      std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
    return consume(4, static_cast<char>(byte));
  }
  const std::size_t index = std::string_view("nrtba").find(text[1]);
  return consume(2, index == std::string_view::npos ? text[1] : "\n\r\t\b\a"[index]);
}

// Splits an inline command at whitespace. As in Redis, an argument may end with a quoted part.
absl::Status SplitInlineCommand(std::string_view line, Command& command) {
  while (!(line = absl::StripLeadingAsciiWhitespace(line)).empty()) {
    std::string& argument = command.emplace_back(line.substr(0, line.find_first_of(" \t\r\"'")));
    line.remove_prefix(argument.size());
    if (!line.starts_with('"') && !line.starts_with('\'')) continue;
    const char quote = line[0];
    line.remove_prefix(1);
    while (!line.empty() && line[0] != quote) argument += ConsumeQuotedByte(line, quote);
    if (line.empty() || (line.size() > 1 && !absl::ascii_isspace(line[1]))) {
      return absl::InvalidArgumentError("unbalanced quotes in request");
    }
    line.remove_prefix(1);
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::int64_t> ParseInteger(std::string_view text) {
  std::int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  if (absl::AlphaNum(value).Piece() != text) return std::nullopt;
  return value;
}

absl::Status CommandReader::MakeTooLargeError() const {
  return absl::ResourceExhaustedError(absl::StrCat("the request is over ", max_bytes_, " bytes"));
}

absl::StatusOr<std::string_view> CommandReader::ReadLine() {
  if (!reader_.buffered().contains('\n')) before_blocking_read_();
  return reader_.ReadUntil(context_, '\n');
}

// Reads "$3\r\nabc\r\n", and subtracts its size from `remaining_bytes`.
absl::Status CommandReader::ReadBulk(std::size_t& remaining_bytes, std::string& bulk) {
  const absl::StatusOr<std::string_view> line = ReadLine();
  if (!line.ok()) return line.status();
  if (!line->starts_with('$')) {
    return absl::InvalidArgumentError(absl::StrCat("expected '$', got '", line->substr(0, 1), "'"));
  }
  const std::int64_t length = ParseHeader(*line).value_or(-1);
  if (length < 0) return absl::InvalidArgumentError("invalid bulk length");
  const auto size = static_cast<std::size_t>(length);
  if (size > remaining_bytes) return MakeTooLargeError();
  remaining_bytes -= size;
  while (bulk.size() < size + kLineEnd.size()) {
    const std::size_t old_size = bulk.size();
    bulk.resize(std::min(size + kLineEnd.size(), old_size + std::max(old_size, kMinBulkGrowth)));
    const std::span<char> chunk = std::span(bulk).subspan(old_size);
    if (reader_.buffered().size() < chunk.size()) before_blocking_read_();
    if (absl::Status status = reader_.ReadFull(context_, chunk); !status.ok()) return status;
  }
  if (!bulk.ends_with(kLineEnd)) {
    return absl::InvalidArgumentError("a bulk string does not end at its declared length");
  }
  bulk.resize(size);
  return absl::OkStatus();
}

absl::Status CommandReader::Read(Command& command) {
  const absl::StatusOr<std::string_view> line = ReadLine();
  if (!line.ok()) return line.status();
  command.clear();
  if (!line->starts_with('*')) {
    return line->size() > max_bytes_ ? MakeTooLargeError() : SplitInlineCommand(*line, command);
  }
  const std::optional<std::int64_t> header = ParseHeader(*line);
  if (!header.has_value()) return absl::InvalidArgumentError("invalid multibulk length");
  // A negative count is an empty command.
  const auto count = static_cast<std::size_t>(std::max<std::int64_t>(*header, 0));
  // Even an empty string takes memory.
  if (count > max_bytes_ / sizeof(std::string)) return MakeTooLargeError();
  std::size_t remaining_bytes = max_bytes_ - (count * sizeof(std::string));
  while (command.size() < count) {
    if (absl::Status status = ReadBulk(remaining_bytes, command.emplace_back()); !status.ok()) {
      return status;
    }
  }
  return absl::OkStatus();
}

void AppendError(std::string& output, std::string_view message) {
  // `message` may contain the client's input, whose line breaks must not terminate the reply.
  absl::StrAppend(&output, "-ERR ", absl::StrReplaceAll(message, {{"\r", " "}, {"\n", " "}}),
                  kLineEnd);
}

void AppendInteger(std::string& output, std::int64_t value) {
  absl::StrAppend(&output, ":", value, kLineEnd);
}

void AppendBulk(std::string& output, std::string_view bytes) {
  absl::StrAppend(&output, "$", bytes.size(), kLineEnd, bytes, kLineEnd);
}

void AppendArrayHeader(std::string& output, std::size_t size) {
  absl::StrAppend(&output, "*", size, kLineEnd);
}

}  // namespace examples::resp
