#include "weft/net/http/internal/pattern.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "weft/net/http/internal/syntax.h"

namespace weft::net::http::internal {
namespace {

using Segment = Pattern::Segment;
using enum Segment::Kind;

absl::StatusOr<Segment> ParseSegment(std::string_view text, bool is_last) {
  static constexpr absl::CharSet kWildcardNameChars =
      absl::CharSet::AsciiAlphanumerics() | absl::CharSet::Char('_');
  if (text.empty() && is_last) return Segment{kRest, ""};
  if (text.find_first_of("{}") == std::string_view::npos) {
    std::string literal;
    AppendPercentDecoded(text, literal);
    if (literal.empty() || literal == "." || literal == "..") {
      return absl::InvalidArgumentError(
          "a path with //, . or .. is redirected, so it cannot match");
    }
    return Segment{kLiteral, std::move(literal)};
  }
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}")) {
    return absl::InvalidArgumentError("a wildcard must be a whole segment");
  }
  if ((text == "$" || text.ends_with("...")) && !is_last) {
    return absl::InvalidArgumentError(absl::StrCat("{", text, "} must be the last segment"));
  }
  if (text == "$") return Segment{kLiteral, ""};
  const bool is_rest = absl::ConsumeSuffix(&text, "...");
  if (text.empty() || !ContainsOnly(text, kWildcardNameChars)) {
    return absl::InvalidArgumentError("a wildcard's name must be letters, digits and underscores");
  }
  return Segment{is_rest ? kRest : kWildcard, std::string(text)};
}

// The relation between the sets of requests that two patterns match.
struct Relation {
  bool is_disjoint = false;
  // Whether each pattern matches a request that the other does not.
  bool first_has_more = false;
  bool second_has_more = false;
};

Relation CompareMethods(std::string_view first, std::string_view second) {
  if (first == second) return {};
  if (first.empty() || (first == "GET" && second == "HEAD")) return {.first_has_more = true};
  if (second.empty() || (second == "GET" && first == "HEAD")) return {.second_has_more = true};
  return {.is_disjoint = true};
}

// Combines `relation` with that of the paths.
Relation ComparePaths(std::span<const Segment> first, std::span<const Segment> second,
                      Relation relation) {
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    // Each kind matches more than the previous one.
    relation.first_has_more |= first[i].kind > second[i].kind;
    relation.second_has_more |= first[i].kind < second[i].kind;
    if (first[i].kind == kRest || second[i].kind == kRest) return relation;
    if (first[i].kind == kLiteral && second[i].kind == kLiteral) {
      relation.is_disjoint |= first[i].text != second[i].text;
    } else {
      relation.is_disjoint |= first[i].text.empty() || second[i].text.empty();  // One is "{$}".
    }
  }
  relation.is_disjoint |= first.size() != second.size();
  return relation;
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Parse(std::string_view text) {
  Pattern pattern;
  pattern.text = text;
  text = TrimWhitespace(text);
  if (const std::size_t index = text.find_first_of(" \t"); index != std::string_view::npos) {
    pattern.method = text.substr(0, index);
    if (!IsToken(pattern.method)) return absl::InvalidArgumentError("the method is not a token");
    text = TrimWhitespace(text.substr(index));
  }
  const std::size_t slash_index = text.find('/');
  if (slash_index == std::string_view::npos) {
    return absl::InvalidArgumentError("the path must start with /");
  }
  pattern.host = absl::AsciiStrToLower(text.substr(0, slash_index));
  if (!IsValidAuthority(pattern.host) || RemovePort(pattern.host) != pattern.host) {
    return absl::InvalidArgumentError("the text before the first / must be a host without a port");
  }
  const std::vector<std::string_view> parts = absl::StrSplit(text.substr(slash_index + 1), '/');
  for (const std::string_view& part : parts) {
    absl::StatusOr<Segment> segment = ParseSegment(part, &part == &parts.back());
    if (!segment.ok()) return segment.status();
    const auto has_same_name = [&](const Segment& other) {
      return other.kind != kLiteral && other.text == segment->text;
    };
    if (segment->kind != kLiteral && std::ranges::any_of(pattern.segments, has_same_name)) {
      return absl::InvalidArgumentError(absl::StrCat("two wildcards are named ", segment->text));
    }
    pattern.segments.push_back(*std::move(segment));
  }
  return pattern;
}

bool Pattern::ConflictsWith(const Pattern& other) const {
  if (host != other.host) return false;
  const Relation relation =
      ComparePaths(segments, other.segments, CompareMethods(method, other.method));
  return !relation.is_disjoint && relation.first_has_more == relation.second_has_more;
}

}  // namespace weft::net::http::internal
