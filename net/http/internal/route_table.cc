#include "weft/net/http/internal/route_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "weft/net/http/internal/syntax.h"

namespace weft::net::http::internal {

RouteTable::Node& RouteTable::Node::GetOrCreateChild(const Pattern::Segment& segment) {
  std::unique_ptr<Node>* child = &rest_child;
  if (segment.kind == Pattern::Segment::Kind::kWildcard) child = &wildcard_child;
  if (segment.kind == Pattern::Segment::Kind::kLiteral) child = &literal_children[segment.text];
  if (*child == nullptr) *child = std::make_unique<Node>();
  return **child;
}

// The depth of the recursion is at most the length of the longest pattern.
const Route* RouteTable::Node::Find(std::string_view method,
                                    std::span<const std::string_view> segments) const {
  if (segments.empty()) return FindByMethod(method);
  const Route* route = nullptr;
  if (const auto entry = literal_children.find(segments[0]); entry != literal_children.end()) {
    route = entry->second->Find(method, segments.subspan(1));
  }
  if (route == nullptr && wildcard_child != nullptr && !segments[0].empty()) {
    route = wildcard_child->Find(method, segments.subspan(1));
  }
  if (route == nullptr && rest_child != nullptr) route = rest_child->FindByMethod(method);
  return route;
}

const Route* RouteTable::Node::FindByMethod(std::string_view method) const {
  const Route* fallback = nullptr;
  for (const Route* route : routes) {
    const std::string& route_method = route->pattern.method;
    if (route_method == method) return route;
    if (route_method.empty() ? fallback == nullptr : route_method == "GET" && method == "HEAD") {
      fallback = route;
    }
  }
  return fallback;
}

absl::Status RouteTable::Add(std::string_view pattern, Handler handler) {
  absl::StatusOr<Pattern> parsed = Pattern::Parse(pattern);
  if (!parsed.ok()) return parsed.status();
  if (handler == nullptr) return absl::InvalidArgumentError("the handler is null");
  for (const Route& route : routes_) {
    if (!parsed->ConflictsWith(route.pattern)) continue;
    return absl::AlreadyExistsError(
        absl::StrCat("it conflicts with \"", route.pattern.text,
                     "\": some request matches both, and neither is more specific"));
  }
  const Route& route = routes_.emplace_back(*std::move(parsed), std::move(handler));
  Node* node = route.pattern.host.empty() ? &any_host_root_ : &host_roots_[route.pattern.host];
  for (const Pattern::Segment& segment : route.pattern.segments) {
    node = &node->GetOrCreateChild(segment);
  }
  node->routes.push_back(&route);
  if (!route.pattern.method.empty()) AddMethod(route.pattern.method);
  if (route.pattern.method == "GET") AddMethod("HEAD");
  return absl::OkStatus();
}

void RouteTable::AddMethod(std::string_view method) {
  const auto position = std::ranges::lower_bound(methods_, method);
  if (position == methods_.end() || *position != method) methods_.emplace(position, method);
}

const Route* RouteTable::Find(std::string_view method, std::string_view authority,
                              std::span<const std::string_view> segments) const {
  if (!host_roots_.empty()) {
    const auto entry = host_roots_.find(absl::AsciiStrToLower(RemovePort(authority)));
    if (entry != host_roots_.end()) {
      if (const Route* route = entry->second.Find(method, segments)) return route;
    }
  }
  return any_host_root_.Find(method, segments);
}

}  // namespace weft::net::http::internal
