// The lexical rules of RFC 9110 and RFC 3986 that several parts of the server share.

#ifndef WEFT_NET_HTTP_INTERNAL_SYNTAX_H_
#define WEFT_NET_HTTP_INTERNAL_SYNTAX_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/charset.h"

namespace weft::net::http::internal {

inline constexpr absl::CharSet kTokenChars =
    absl::CharSet::AsciiAlphanumerics() | absl::CharSet("!#$%&'*+-.^_`|~");

inline bool ContainsOnly(std::string_view text, const absl::CharSet& allowed_chars) {
  return std::ranges::all_of(text, [&](char c) { return allowed_chars.contains(c); });
}

inline bool IsToken(std::string_view text) {
  return !text.empty() && ContainsOnly(text, kTokenChars);
}

// Removes spaces and tabs from both ends of `text`.
std::string_view TrimWhitespace(std::string_view text);

// Returns whether `text` is a host with an optional port. The host may be empty.
bool IsValidAuthority(std::string_view text);

// Returns `authority` without its port.
std::string_view RemovePort(std::string_view authority);

// Appends `text` to `output`, with each "%XX" decoded. Returns false if a "%" starts no such
// sequence, in which case that "%" is copied.
bool AppendPercentDecoded(std::string_view text, std::string& output);

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_SYNTAX_H_
