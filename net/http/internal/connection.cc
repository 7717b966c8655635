#include "weft/net/http/internal/connection.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "weft/base/fatal.h"
#include "weft/net/http/internal/timeouts.h"

namespace weft::net::http::internal {
namespace {

// How long a closing connection discards input. This is Go's value.
constexpr std::chrono::milliseconds kLingerTimeout(500);
constexpr std::size_t kLingerBufferSize = 16 << 10;

}  // namespace

void ReportError(const ServerOptions& options, const absl::Status& error) {
  if (options.on_error) return options.on_error(error);
  // The message may contain a client's text, which must not add lines to the log.
  std::string message(error.message());
  std::ranges::replace_if(message, absl::ascii_iscntrl, ' ');
  weft::internal::Warn("http: %s", message.c_str());
}

Connection::Connection(Stream& stream, HandlerRef handler, const ServerOptions& options,
                       const ShutdownContexts& shutdown)
    : stream_(stream),
      handler_(handler),
      options_(options),
      shutdown_(shutdown),
      input_(stream, shutdown.abort),
      parser_(options.max_header_bytes, options.max_body_bytes),
      response_(input_, shutdown.stop, options.body_timeout) {}

void Connection::Run(Time first_deadline) {
  Action action = ReadHead(/*is_first=*/true, first_deadline) ? ServeRequest() : Action::kClose;
  while (action == Action::kKeepAlive) {
    const Time idle_deadline = GetDeadline(options_.idle_timeout);
    action = ReadHead(/*is_first=*/false, idle_deadline) ? ServeRequest() : Action::kClose;
  }
  input_.StopReadAhead();
  if (action == Action::kAbort) return stream_.Abort();
  if (action == Action::kLingerAndClose) Linger();
  stream_.Close().IgnoreError();
}

bool Connection::ReadHead(bool is_first, Time deadline) {
  parser_.Reset();
  const Context& idle_context = is_first ? shutdown_.first_request : shutdown_.stop;
  const Context background = Context::Background();
  for (bool is_idle = true;;) {
    if (!input_.buffered().empty()) input_.Consume(parser_.ParseHead(input_.buffered()));
    if (parser_.is_head_complete() || parser_.error()) return true;
    if (parser_.has_started() && std::exchange(is_idle, false) && !is_first) {
      deadline = GetDeadline(options_.header_timeout);
    }
    const absl::Status status = input_.Fill(is_idle ? idle_context : background, deadline);
    if (status.ok()) continue;
    if (is_idle) return false;
    if (absl::IsDeadlineExceeded(status)) {
      parser_.Refuse(408, "the header did not arrive in time");
    } else {
      parser_.Refuse(400, "the connection ended before the header did");
    }
    return true;
  }
}

Connection::Action Connection::ServeRequest() {
  response_.Begin(parser_.head(), parser_.has_head_method());
  RequestBody body(input_, parser_, response_, options_.body_timeout);
  absl::Status status;
  // "OPTIONS *" concerns the server, and has no path for a handler.
  if (!parser_.error() && parser_.head().target != "*") status = CallHandler(body);
  if (response_.is_complete_head_response() && absl::IsCancelled(status)) status = absl::OkStatus();
  status.Update(response_.Validate());
  if (!status.ok()) ReportHandlerError(status);
  if (!parser_.is_complete()) body.DiscardBuffered();
  input_.EndRequest();

  if (response_.is_committed()) {
    if (!status.ok())
      return response_.is_close_delimited() ? Action::kAbort : Action::kLingerAndClose;
  } else if (parser_.error()) {
    response_.ReplaceWithError(parser_.error()->status_code, parser_.error()->reason);
  } else if (!status.ok()) {
    response_.ReplaceWithError(500, "");
  }
  return FinishResponse(body);
}

absl::Status Connection::CallHandler(RequestBody& body) {
  Request request(parser_.head(), input_, body);
#if __cpp_exceptions
  try {
    return handler_(request, response_);
  } catch (const std::exception& exception) {
    return absl::InternalError(absl::StrCat("the handler threw an exception: ", exception.what()));
  } catch (...) {
    return absl::InternalError("the handler threw an exception that is not a std::exception");
  }
#else
  return handler_(request, response_);
#endif
}

void Connection::ReportHandlerError(const absl::Status& error) {
  const bool is_disconnected = input_.HasFailed();
  if (parser_.error() || (is_disconnected && response_.is_committed())) return;
  if (absl::IsCancelled(error) && (is_disconnected || shutdown_.abort.done())) return;
  const RequestHead& head = parser_.head();
  ReportError(options_, absl::Status(error.code(), absl::StrCat(head.method, " ", head.raw_path,
                                                                ": ", error.message())));
}

Connection::Action Connection::FinishResponse(RequestBody& body) {
  if (!body.IsRestDiscardable()) response_.DisableKeepAlive();
  if (!response_.Finish().ok()) return Action::kAbort;
  // A response that was committed before the shutdown began still promises keep-alive.
  const bool is_stopping = shutdown_.stop.done() && input_.buffered().empty();
  return response_.is_keep_alive() && !is_stopping && body.DiscardRest() ? Action::kKeepAlive
                                                                         : Action::kLingerAndClose;
}

// Closing a socket that has unread data resets the connection, which can make the client lose the
// response. RFC 9112 recommends this sequence instead.
void Connection::Linger() {
  if (!stream_.CloseWrite().ok()) return;
  stream_.SetReadDeadline(GetDeadline(kLingerTimeout));
  std::vector<char> scratch(kLingerBufferSize);
  while (stream_.Read(scratch).value_or(0) > 0) {
  }
}

}  // namespace weft::net::http::internal
