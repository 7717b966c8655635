#include "weft/net/http/internal/syntax.h"

#include <charconv>
#include <cstddef>

namespace weft::net::http::internal {

std::string_view TrimWhitespace(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

bool IsValidAuthority(std::string_view text) {
  static constexpr absl::CharSet kNameChars =
      absl::CharSet::AsciiAlphanumerics() | absl::CharSet("-._~!$&'()*+,;=%");
  static constexpr absl::CharSet kIpLiteralChars = kNameChars | absl::CharSet::Char(':');
  static constexpr absl::CharSet kDigits = absl::CharSet::AsciiDigits();
  const std::string_view host = RemovePort(text);
  if (host.size() < text.size() && !ContainsOnly(text.substr(host.size() + 1), kDigits)) {
    return false;
  }
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) {
    return ContainsOnly(host.substr(1, host.size() - 2), kIpLiteralChars);
  }
  return ContainsOnly(host, kNameChars);
}

std::string_view RemovePort(std::string_view authority) {
  return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
}

bool AppendPercentDecoded(std::string_view text, std::string& output) {
  bool is_valid = true;
  for (std::size_t index = 0; (index = text.find('%')) != std::string_view::npos;) {
    output += text.substr(0, index);
    text.remove_prefix(index + 1);
    unsigned char byte = 0;
    const char* const digits = text.data();
    if (text.size() >= 2 && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      output += static_cast<char>(byte);
      text.remove_prefix(2);
    } else {
      output += '%';
      is_valid = false;
    }
  }
  output += text;
  return is_valid;
}

}  // namespace weft::net::http::internal
