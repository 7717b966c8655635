#include "weft/net/http/mux.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "weft/base/fatal.h"
#include "weft/net/http/internal/route_table.h"

namespace weft::net::http {
namespace {

using internal::Route;
using internal::RouteTable;
using SegmentKind = internal::Pattern::Segment::Kind;
using Segments = absl::InlinedVector<std::string_view, 16>;
using PathValues = absl::InlinedVector<std::pair<std::string_view, std::string_view>, 4>;

// Returns the decoded segments, as views of request.path(). An encoded slash separates none.
Segments SplitPath(const Request& request) {
  Segments segments;
  std::string_view decoded = request.path();
  for (std::string_view raw = request.raw_path(); !raw.empty();) {
    raw.remove_prefix(1);
    const std::string_view raw_segment = raw.substr(0, raw.find('/'));
    const std::size_t size = raw_segment.size() - (2 * std::ranges::count(raw_segment, '%'));
    segments.push_back(decoded.substr(1, size));
    raw.remove_prefix(raw_segment.size());
    decoded.remove_prefix(size + 1);
  }
  return segments;
}

bool IsDotSegment(std::string_view segment) { return segment == "." || segment == ".."; }

bool IsCleanPath(const Segments& segments) {
  return std::ranges::none_of(segments, IsDotSegment) &&
         std::ranges::find(segments, "") >= segments.end() - 1;
}

// Returns the request's raw path without empty, "." and ".." segments.
std::string CleanPath(const Request& request, const Segments& segments) {
  const std::vector<std::string_view> raw_segments =
      absl::StrSplit(request.raw_path().substr(1), '/');
  std::vector<std::string_view> kept;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (segments[i] == ".." && !kept.empty()) kept.pop_back();
    if (!segments[i].empty() && !IsDotSegment(segments[i])) kept.push_back(raw_segments[i]);
  }
  if (segments.back().empty()) kept.push_back(raw_segments.back());
  return absl::StrCat("/", absl::StrJoin(kept, "/"));
}

absl::Status RedirectToPath(const Request& request, Response& response, std::string_view path) {
  // A browser reads "/\host" as "//host", which is another site. Status 307 keeps the method.
  return response.Redirect(307, absl::StrCat(absl::StrReplaceAll(path, {{"\\", "%5C"}}),
                                             request.query().empty() ? "" : "?", request.query()));
}

// Returns whether `route` matches `segments` without consuming any text as the rest of the path.
bool IsExactMatch(const Route* route, const Segments& segments) {
  if (route == nullptr) return false;
  const auto& pattern = route->pattern.segments;
  return pattern.back().kind != SegmentKind::kRest ||
         (pattern.size() == segments.size() && segments.back().empty());
}

// Returns whether a route for `method` matches the path exactly once a slash is appended to it.
bool MatchesWithSlash(const RouteTable& routes, std::string_view method, std::string_view host,
                      Segments segments) {
  if (segments.back().empty()) return false;
  segments.emplace_back();
  return IsExactMatch(routes.Find(method, host, segments), segments);
}

absl::Status RejectUnmatched(const RouteTable& routes, const Request& request, Response& response,
                             const Segments& segments) {
  std::vector<std::string_view> allowed_methods;
  for (const std::string& method : routes.methods()) {
    if (routes.Find(method, request.host(), segments) != nullptr ||
        MatchesWithSlash(routes, method, request.host(), segments)) {
      allowed_methods.push_back(method);
    }
  }
  if (allowed_methods.empty()) return response.SendError(404);
  response.SetHeader("Allow", absl::StrJoin(allowed_methods, ", "));
  return response.SendError(405);
}

PathValues GetPathValues(const Route& route, std::string_view path, const Segments& segments) {
  PathValues values;
  for (std::size_t i = 0; i < route.pattern.segments.size(); ++i) {
    const auto& [kind, name] = route.pattern.segments[i];
    if (kind == SegmentKind::kLiteral || name.empty()) continue;
    const std::size_t offset = segments[i].begin() - path.begin();
    values.emplace_back(name, kind == SegmentKind::kRest ? path.substr(offset) : segments[i]);
  }
  return values;
}

}  // namespace

Mux::Mux() : routes_(std::make_unique<RouteTable>()) {}
Mux::Mux(Mux&& other) noexcept = default;
Mux& Mux::operator=(Mux&& other) noexcept = default;
Mux::~Mux() = default;

RouteTable& Mux::routes() const {
  if (routes_ == nullptr)
    weft::internal::Fatal("an http::Mux was used after it had been moved from");
  return *routes_;
}

void Mux::Handle(std::string_view pattern, Handler handler) {
  const absl::Status status = routes().Add(pattern, std::move(handler));
  if (status.ok()) return;
  const std::string message = absl::StrCat("\"", pattern, "\": ", status.message());
  weft::internal::Fatal("http::Mux cannot add the pattern %s", message.c_str());
}

absl::Status Mux::operator()(Request& request, Response& response) const {
  const Segments segments = SplitPath(request);
  if (!IsCleanPath(segments))
    return RedirectToPath(request, response, CleanPath(request, segments));
  const Route* const route = routes().Find(request.method(), request.host(), segments);
  if (!IsExactMatch(route, segments) &&
      MatchesWithSlash(routes(), request.method(), request.host(), segments)) {
    return RedirectToPath(request, response, absl::StrCat(request.raw_path(), "/"));
  }
  if (route == nullptr) return RejectUnmatched(routes(), request, response, segments);

  const PathValues values = GetPathValues(*route, request.path(), segments);
  request.pattern_ = route->pattern.text;
  const absl::Cleanup restore_values = [&, outer_values = request.path_values_] {
    request.path_values_ = outer_values;
  };
  request.path_values_ = values;
  return route->handler(request, response);
}

}  // namespace weft::net::http
