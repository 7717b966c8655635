// The patterns of a Mux, and the order of their specificity.
//
// A path is a list of the segments that follow its slashes, so "/a/" is {"a", ""} and "/" is {""}.

#ifndef WEFT_NET_HTTP_INTERNAL_PATTERN_H_
#define WEFT_NET_HTTP_INTERNAL_PATTERN_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::net::http::internal {

struct Pattern {
  struct Segment {
    enum class Kind : std::uint8_t {
      kLiteral,   // "{$}" is the empty literal.
      kWildcard,  // Matches one segment that is not empty.
      kRest,      // Matches one or more segments. A trailing slash is an unnamed one.
    };

    Kind kind;
    std::string text;  // The decoded literal, or the wildcard's name.
  };

  static absl::StatusOr<Pattern> Parse(std::string_view text);

  // Returns whether both patterns match some request, and neither takes precedence.
  bool ConflictsWith(const Pattern& other) const;

  std::string text;
  std::string method;  // Empty for any.
  std::string host;    // In lower case, or empty for any.
  std::vector<Segment> segments;
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_PATTERN_H_
