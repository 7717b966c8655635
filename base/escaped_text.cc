#include "weft/base/escaped_text.h"

#include <algorithm>
#include <bit>
#include <cstdio>

namespace weft::internal {
namespace {

// Returns the length in bytes of the first character of `text`, or 0 if that character is malformed
// or not printable.
std::size_t GetPrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6) | (next & 0x3f);
  }
  // For each length, smaller code points are overlong encodings or C1 control characters.
  constexpr std::array<char32_t, 5> kMinCodePoint = {0, 0, 0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool is_layout_control = code >= 0x2028 && code <= 0x202e;
  const bool is_invalid_in_xml = code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < kMinCodePoint[length] || is_surrogate || is_layout_control || is_invalid_in_xml
             ? 0
             : length;
}

}  // namespace

EscapedText::EscapedText(std::string_view text, Style style) {
  constexpr std::size_t kReservedSuffixSize = sizeof R"(\xff...")";
  char* out = text_.data();
  if (style == kQuoted) *out++ = '"';
  while (!text.empty() && out + kReservedSuffixSize <= text_.data() + text_.size()) {
    const std::size_t length = GetPrintableLength(text);
    if (length != 0) {
      if (style == kQuoted && (text[0] == '"' || text[0] == '\\')) *out++ = '\\';
      out = std::copy_n(text.begin(), length, out);
    } else if (text[0] == '\n') {
      out = std::copy_n("\\n", 2, out);
    } else {
      out += std::snprintf(out, sizeof "\\xff", "\\x%02x", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (!text.empty()) out = std::copy_n("...", 3, out);
  if (style == kQuoted) *out = '"';
}

}  // namespace weft::internal
