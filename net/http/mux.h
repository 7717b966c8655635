#ifndef WEFT_NET_HTTP_MUX_H_
#define WEFT_NET_HTTP_MUX_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "weft/net/http/handler.h"

namespace weft::net::http {
namespace internal {
class RouteTable;
}  // namespace internal

// A handler that selects another by method, host and path, as Go's ServeMux does. A pattern has the
// form "[METHOD ][HOST]/PATH":
//
//   "/health"               that path, with any method
//   "GET /users/{id}"       GET or HEAD; {id} matches one segment
//   "/static/"              every path with that prefix
//   "/files/{path...}"      the same, and {path...} matches the rest
//   "/{$}"                  only "/"
//   "example.com/"          every path on that host
//
// The most specific pattern wins, and one with a host wins over all without. A request that matches
// none gets 404, or 405 if only its method is wrong. A path with "//", "." or ".." is redirected to
// its clean form, and "/static" to "/static/".
class Mux {
 public:
  Mux();
  // Using a moved-from Mux is a fatal error.
  Mux(Mux&& other) noexcept;
  Mux& operator=(Mux&& other) noexcept;
  ~Mux();

  // Adds a route. Do not call it while the Mux serves requests. It is a fatal error if `pattern` is
  // invalid, or if it shares a request with another pattern and neither is more specific.
  void Handle(std::string_view pattern, Handler handler);

  absl::Status operator()(Request& request, Response& response) const;

 private:
  internal::RouteTable& routes() const;

  std::unique_ptr<internal::RouteTable> routes_;
};

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_MUX_H_
