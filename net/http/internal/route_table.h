// Finds the most specific pattern that matches a request.
//
// Each host has a tree of path segments. No two patterns conflict, so those that match one request
// are totally ordered. A depth-first search that tries a literal, then a wildcard and then the rest
// of the path therefore finds the most specific one first.

#ifndef WEFT_NET_HTTP_INTERNAL_ROUTE_TABLE_H_
#define WEFT_NET_HTTP_INTERNAL_ROUTE_TABLE_H_

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "weft/net/http/handler.h"
#include "weft/net/http/internal/pattern.h"

namespace weft::net::http::internal {

struct Route {
  Pattern pattern;
  Handler handler;
};

class RouteTable {
 public:
  // Fails if `pattern` is invalid, or conflicts with an earlier one.
  absl::Status Add(std::string_view pattern, Handler handler);

  // Returns null if no route matches. `authority` may have a port, and `segments` are decoded.
  const Route* Find(std::string_view method, std::string_view authority,
                    std::span<const std::string_view> segments) const;

  // The methods that the patterns name, with HEAD if one names GET. They are sorted.
  const std::vector<std::string>& methods() const { return methods_; }

 private:
  struct Node {
    Node& GetOrCreateChild(const Pattern::Segment& segment);
    const Route* Find(std::string_view method, std::span<const std::string_view> segments) const;
    const Route* FindByMethod(std::string_view method) const;

    absl::flat_hash_map<std::string, std::unique_ptr<Node>> literal_children;
    std::unique_ptr<Node> wildcard_child;
    std::unique_ptr<Node> rest_child;
    std::vector<const Route*> routes;  // Those whose path ends at this node.
  };

  void AddMethod(std::string_view method);

  std::deque<Route> routes_;
  Node any_host_root_;
  absl::flat_hash_map<std::string, Node> host_roots_;
  std::vector<std::string> methods_;
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_ROUTE_TABLE_H_
