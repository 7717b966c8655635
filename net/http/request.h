#ifndef WEFT_NET_HTTP_REQUEST_H_
#define WEFT_NET_HTTP_REQUEST_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net::http {

// A header field. `value` has no leading or trailing whitespace.
struct Header {
  std::string_view name;
  std::string_view value;
};

namespace internal {

class ConnectionInput;

// A request line and its header fields. Request's accessors describe the members.
struct RequestHead {
  std::string_view method = {};
  std::string_view target = {};
  std::string_view raw_path = {};
  std::string_view path = {};
  std::string_view query = {};
  std::string_view host = {};
  std::vector<Header> headers = {};
  std::optional<std::uint64_t> content_length = {};
  bool is_http_1_0 = false;
  bool allows_keep_alive = false;
  bool expects_continue = false;
};

}  // namespace internal

// A request that a handler serves. It, and every view that it returns, is valid until the handler
// returns. Any number of goroutines may call the const methods at once.
class Request {
 public:
  // This constructor is internal to weft.
  Request(const internal::RequestHead& head, internal::ConnectionInput& input, InputStream& body)
      : head_(head), input_(input), body_(body) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  std::string_view method() const { return head_.method; }
  // The request target as the client sent it, such as "/a%20b?c=d".
  std::string_view target() const { return head_.target; }
  // The target's path, percent-decoded: "/a b". It starts with "/", and contains no null byte.
  std::string_view path() const { return head_.path; }
  // The target's path as the client sent it: "/a%20b".
  std::string_view raw_path() const { return head_.raw_path; }
  // The text after the target's "?", as the client sent it: "c=d".
  std::string_view query() const { return head_.query; }
  // The host and optional port, from a target in absolute form or else from the Host field.
  std::string_view host() const { return head_.host; }
  // "HTTP/1.0" or "HTTP/1.1".
  std::string_view protocol() const { return head_.is_http_1_0 ? "HTTP/1.0" : "HTTP/1.1"; }

  // All header fields, in the order of the request.
  std::span<const Header> headers() const { return head_.headers; }
  // Returns the value of the first field called `name`, in any letter case.
  std::optional<std::string_view> GetHeader(std::string_view name) const;
  // Returns the decoded value of the first query parameter called `name`.
  std::optional<std::string> GetQueryParameter(std::string_view name) const;
  // Returns the decoded text that the wildcard `name` of the Mux's pattern matched, or "" if there
  // is no such wildcard. The text may contain "/" and "..", so check it before using it as a path.
  std::string_view GetPathValue(std::string_view name) const;
  // The pattern that a Mux matched, or "".
  std::string_view pattern() const { return pattern_; }

  // The size of the body, or nullopt if it is chunked.
  std::optional<std::uint64_t> content_length() const { return head_.content_length; }
  // The body, which one goroutine at a time may read. The first read sends "100 Continue" if the
  // client expects it. A read fails if the body is malformed, incomplete, too large or too slow,
  // and the server then responds with the matching status code.
  InputStream& body() { return body_; }
  // Returns the rest of the body, which ServerOptions::max_body_bytes limits.
  absl::StatusOr<std::string> ReadBody() { return body_.ReadAll(SIZE_MAX); }

  // Returns a context that ends when the client disconnects or shuts down its side of the
  // connection, when the server's grace period ends, or when the handler returns. It has the values
  // of the server's `stop` context. While a body is partly read, or over 64 KiB of it is unread,
  // only a read or a write detects a disconnect.
  const Context& context() const;

  std::string remote_address() const { return stream().remote_address(); }
  // The connection. With TLS it is a tls::Conn.
  const Stream& stream() const;

 private:
  friend class Mux;

  const internal::RequestHead& head_;
  internal::ConnectionInput& input_;
  InputStream& body_;
  // The matched pattern, and the names and values of its wildcards.
  std::string_view pattern_;
  std::span<const std::pair<std::string_view, std::string_view>> path_values_;
};

// Returns the decoded names and values of a query, or of a body of the type
// application/x-www-form-urlencoded. A "%" that two hexadecimal digits do not follow is kept.
std::vector<std::pair<std::string, std::string>> ParseQuery(std::string_view query);

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_REQUEST_H_
