// An HTTP/1.1 server. docs/http.md is the manual.
//
//   weft::net::http::Mux mux;
//   mux.Handle("GET /users/{name}", [](http::Request& request, http::Response& response) {
//     return response.WriteV({"Hello, ", request.GetPathValue("name")});
//   });
//   absl::Status status = weft::net::http::ListenAndServe(stop, "127.0.0.1:8080", mux);

#ifndef WEFT_NET_HTTP_HTTP_H_
#define WEFT_NET_HTTP_HTTP_H_

// IWYU pragma: begin_exports
#include "weft/net/http/handler.h"
#include "weft/net/http/mux.h"
#include "weft/net/http/request.h"
#include "weft/net/http/response.h"
#include "weft/net/http/server.h"
// IWYU pragma: end_exports

#endif  // WEFT_NET_HTTP_HTTP_H_
