#include "weft/net/http/server.h"

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "weft/net/http/internal/connection.h"
#include "weft/net/http/internal/timeouts.h"
#include "weft/sync/mutex.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/wait_group.h"

namespace weft::net::http {
namespace {

// How long a shutdown waits for the first request of a connection, which is probably in transit.
// Clients retry a request only if the connection that fails is a reused one.
constexpr std::chrono::milliseconds kFirstRequestGracePeriod(500);

absl::Status ValidateOptions(const ServerOptions& options) {
  const std::pair<std::string_view, bool> checks[] = {
      {"max_connections", options.max_connections > 0},
      {"max_header_bytes", options.max_header_bytes > 0},
      {"header_timeout", options.header_timeout > Duration(0)},
      {"body_timeout", options.body_timeout > Duration(0)},
      {"idle_timeout", options.idle_timeout > Duration(0)},
  };
  for (const auto& [name, is_positive] : checks) {
    if (is_positive) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("http::ServerOptions::", name, " must be positive"));
  }
  return absl::OkStatus();
}

// The connections of one call of Serve or ServeStream.
class ConnectionGroup {
 public:
  ConnectionGroup(const Context& stop, HandlerRef handler, const ServerOptions& options)
      : handler_(handler),
        options_(options),
        stop_scope_(stop),
        abort_scope_(stop.WithoutCancel()),
        first_request_scope_(abort_scope_.context()) {}

  // Serves `stream` on a new goroutine, which then calls `on_close`.
  template <class F>
  void Add(AnyStream stream, F on_close) {
    goroutines_.Go([this, stream = std::move(stream), on_close]() mutable {
      ServeConnection(std::move(stream));
      on_close();
    });
  }

  // Returns once every connection has ended. Do not call Add afterward.
  absl::Status ShutDown() {
    stop_scope_.Cancel();
    const CancelScope grace_scope(Context::Background(), options_.grace_period);
    const CancelScope first_request_grace_scope(grace_scope.context(), kFirstRequestGracePeriod);
    goroutines_.Wait(first_request_grace_scope.context()).IgnoreError();
    first_request_scope_.Cancel();
    if (goroutines_.Wait(grace_scope.context()).ok()) return absl::OkStatus();

    // In this order, a handler that is cancelled cannot send a response.
    const std::size_t aborted_count = AbortStreams();
    abort_scope_.Cancel();
    goroutines_.Wait();
    if (aborted_count == 0) return absl::OkStatus();
    return absl::DeadlineExceededError(absl::StrCat(
        "the HTTP server's grace period ended; connections that were reset: ", aborted_count));
  }

 private:
  void ServeConnection(AnyStream transport) {
    const Time first_deadline = internal::GetDeadline(options_.header_timeout);
    const std::unique_ptr<Stream> stream = RunHandshake(std::move(transport), first_deadline);
    if (stream == nullptr || !Register(*stream)) return;
    // With contexts of their own, connections do not contend for a lock in each wait.
    const CancelScope stop_scope(stop_scope_.context());
    const CancelScope abort_scope(abort_scope_.context());
    const internal::ShutdownContexts shutdown = {.stop = stop_scope.context(),
                                                 .first_request = first_request_scope_.context(),
                                                 .abort = abort_scope.context()};
    internal::Connection(*stream, handler_, options_, shutdown).Run(first_deadline);
    const std::lock_guard lock(mutex_);
    streams_.erase(stream.get());
  }

  // Returns null if the handshake fails.
  std::unique_ptr<Stream> RunHandshake(AnyStream transport, Time deadline) const {
    if (options_.tls == nullptr) return std::move(transport).Release();
    const CancelScope scope(first_request_scope_.context(), deadline);
    return options_.tls->WrapStream(scope.context(), std::move(transport)).value_or(nullptr);
  }

  // Returns false if AbortStreams has run already.
  bool Register(Stream& stream) {
    const std::lock_guard lock(mutex_);
    return !is_aborted_ && streams_.insert(&stream).second;
  }

  // Returns the number of streams. This ends a handler's reads and writes, whatever their context.
  std::size_t AbortStreams() {
    const std::lock_guard lock(mutex_);
    is_aborted_ = true;
    for (Stream* stream : streams_) stream->Abort();
    return streams_.size();
  }

  const HandlerRef handler_;
  const ServerOptions& options_;
  const CancelScope stop_scope_;
  const CancelScope abort_scope_;
  const CancelScope first_request_scope_;
  Mutex mutex_;
  // `mutex_` guards these two fields.
  absl::flat_hash_set<Stream*> streams_;
  bool is_aborted_ = false;
  WaitGroup goroutines_;
};

// Returns whether a later Accept may succeed. It backs off first, so a loop does not spin.
bool IsTransientAcceptError(const absl::Status& error) {
  return absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
         absl::IsPermissionDenied(error);
}

}  // namespace

absl::Status Serve(const Context& stop, Listener& listener, HandlerRef handler,
                   const ServerOptions& options) {
  absl::Status status = ValidateOptions(options);
  if (!status.ok()) return status;
  Semaphore connection_slots(options.max_connections);
  ConnectionGroup connections(stop, handler, options);
  while (status.ok() && connection_slots.Acquire(stop).ok()) {
    absl::StatusOr<Conn> conn = listener.Accept(stop);
    if (conn.ok()) {
      connections.Add(*std::move(conn), [&] { connection_slots.Release(); });
      continue;
    }
    connection_slots.Release();
    if (stop.done()) break;
    if (IsTransientAcceptError(conn.status())) {
      internal::ReportError(options, conn.status());
    } else {
      status = conn.status();
    }
  }
  listener.Close().IgnoreError();
  status.Update(connections.ShutDown());
  return status;
}

absl::Status ListenAndServe(const Context& stop, std::string_view address, HandlerRef handler,
                            const ServerOptions& options) {
  absl::StatusOr<Listener> listener = Listen("tcp", address);
  return listener.ok() ? Serve(stop, *listener, handler, options) : listener.status();
}

absl::Status ServeStream(const Context& stop, AnyStream stream, HandlerRef handler,
                         const ServerOptions& options) {
  if (absl::Status status = ValidateOptions(options); !status.ok()) return status;
  const CancelScope finished(stop);
  ConnectionGroup connections(stop, handler, options);
  connections.Add(std::move(stream), [&] { finished.Cancel(); });
  finished.context().Wait();
  return connections.ShutDown();
}

}  // namespace weft::net::http
