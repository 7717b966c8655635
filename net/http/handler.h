#ifndef WEFT_NET_HTTP_HANDLER_H_
#define WEFT_NET_HTTP_HANDLER_H_

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/net/http/request.h"
#include "weft/net/http/response.h"

namespace weft::net::http {

// Serves one request, on the goroutine of its connection. It may wait, and it is called for many
// connections at once. The arguments are valid until it returns, which completes the response.
//
// If it returns an error or throws, the client gets status 500, without the error's text. If part
// of the response has been sent already, the server closes the connection instead, so that the
// client sees that the response is incomplete.
using Handler = std::function<absl::Status(Request& request, Response& response)>;

// A reference to a Handler, a Mux or any other callable with that signature.
using HandlerRef = absl::FunctionRef<absl::Status(Request& request, Response& response)>;

}  // namespace weft::net::http

#endif  // WEFT_NET_HTTP_HANDLER_H_
