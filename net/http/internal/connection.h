#ifndef WEFT_NET_HTTP_INTERNAL_CONNECTION_H_
#define WEFT_NET_HTTP_INTERNAL_CONNECTION_H_

#include <cstdint>

#include "absl/status/status.h"
#include "weft/base/time.h"
#include "weft/net/http/handler.h"
#include "weft/net/http/internal/connection_input.h"
#include "weft/net/http/internal/request_body.h"
#include "weft/net/http/internal/request_parser.h"
#include "weft/net/http/internal/response_writer.h"
#include "weft/net/http/server.h"
#include "weft/net/stream.h"
#include "weft/sync/context.h"

namespace weft::net::http::internal {

// The phases of a shutdown. The contexts end in this order.
struct ShutdownContexts {
  Context stop;           // Connections close once they are idle.
  Context first_request;  // Connections that have sent nothing close too.
  Context abort;          // Requests in progress are cancelled.
};

// Passes `error` to `options.on_error`, or prints it.
void ReportError(const ServerOptions& options, const absl::Status& error);

// Serves the requests of one stream.
class Connection {
 public:
  // The arguments must outlive this object.
  Connection(Stream& stream, HandlerRef handler, const ServerOptions& options,
             const ShutdownContexts& shutdown);

  // Returns once it has closed the stream. The first request's head must end by `first_deadline`.
  void Run(Time first_deadline);

 private:
  // What follows a request.
  enum class Action : std::uint8_t { kKeepAlive, kClose, kLingerAndClose, kAbort };

  // Returns false if no request starts before `deadline` or the shutdown.
  bool ReadHead(bool is_first, Time deadline);
  Action ServeRequest();
  absl::Status CallHandler(RequestBody& body);
  void ReportHandlerError(const absl::Status& error);
  Action FinishResponse(RequestBody& body);
  void Linger();

  Stream& stream_;
  const HandlerRef handler_;
  const ServerOptions& options_;
  const ShutdownContexts& shutdown_;
  ConnectionInput input_;
  RequestParser parser_;
  ResponseWriter response_;
};

}  // namespace weft::net::http::internal

#endif  // WEFT_NET_HTTP_INTERNAL_CONNECTION_H_
