#ifndef WEFT_SYNC_CONNECTION_POOL_H_
#define WEFT_SYNC_CONNECTION_POOL_H_

#include <chrono>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/fatal.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/go.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"
#include "weft/sync/semaphore.h"

namespace weft {

// A bounded set of reusable connections. T is any movable type that closes its connection when it
// is destroyed, such as a net::Conn or a std::unique_ptr to a library's handle. Goroutines and
// plain threads may share a pool.
template <class T>
class ConnectionPool {
 public:
  class Lease;

  // The pool calls both functions, and destroys connections, with no lock held.
  struct Options {
    // The maximum number of connections, leased or idle. It must be positive.
    int capacity = 0;
    // Opens a connection for an Acquire, whose context it takes. It is required.
    std::function<absl::StatusOr<T>(const Context&)> connect = nullptr;
    // If it is set, Acquire closes each idle connection for which it returns false.
    std::function<bool(T&)> is_reusable = nullptr;
    // Acquire closes the connections that have been idle for longer than this.
    Duration idle_timeout = std::chrono::seconds(90);
  };

  // Invalid `options` are a fatal error.
  explicit ConnectionPool(Options options)
      : options_(Validate(std::move(options))), slots_(options_.capacity) {}
  ConnectionPool(const ConnectionPool&) = delete;
  ConnectionPool& operator=(const ConnectionPool&) = delete;

  // Closes the idle connections. It is a fatal error if a connection is still leased.
  ~ConnectionPool() {
    if (!internal::IsProcessExiting() && !slots_.TryAcquire(options_.capacity)) {
      internal::Fatal("a ConnectionPool was destroyed while a connection was leased");
    }
  }

  // Waits, in order of arrival, until fewer than `capacity` connections are leased. Returns the
  // most recently used idle connection, or else a new one. It fails if `context` ends or `connect`
  // fails.
  absl::StatusOr<Lease> Acquire(const Context& context) {
    if (absl::Status status = slots_.Acquire(context); !status.ok()) return status;
    Lease lease(*this, context);
    // Holding one connection at a time keeps their number within the capacity.
    while (std::optional<IdleConnection> idle = TakeIdleConnection()) {
      if (HasExpired(*idle) || (options_.is_reusable && !options_.is_reusable(idle->connection))) {
        continue;
      }
      lease.connection_.emplace(std::move(idle->connection));
      return lease;
    }
    absl::StatusOr<T> connection = options_.connect(context);
    if (!connection.ok()) return connection.status();
    lease.connection_.emplace(*std::move(connection));
    return lease;
  }

 private:
  struct IdleConnection {
    T connection;
    Time release_time;
  };

  static Options Validate(Options options) {
    if (options.capacity <= 0) {
      internal::Fatal("a ConnectionPool's `capacity` is %d; it must be positive", options.capacity);
    }
    if (!options.connect) internal::Fatal("a ConnectionPool needs a `connect` function");
    return options;
  }

  bool HasExpired(const IdleConnection& idle) const {
    return Now() - idle.release_time > options_.idle_timeout;
  }

  // Removes the oldest connection if it has expired, and otherwise the newest.
  std::optional<IdleConnection> TakeIdleConnection() {
    const std::lock_guard lock(mutex_);
    if (idle_connections_.empty()) return std::nullopt;
    const bool takes_oldest = HasExpired(idle_connections_.front());
    std::optional<IdleConnection> idle(
        std::move(takes_oldest ? idle_connections_.front() : idle_connections_.back()));
    takes_oldest ? idle_connections_.pop_front() : idle_connections_.pop_back();
    return idle;
  }

  void AddIdleConnection(T connection) {
    const std::lock_guard lock(mutex_);
    idle_connections_.push_back({std::move(connection), Now()});
  }

  const Options options_;
  Semaphore slots_;  // Each Lease holds one.
  Mutex mutex_;
  std::deque<IdleConnection> idle_connections_ ABSL_GUARDED_BY(mutex_);
};

// Exclusive use of one connection. It can be moved. Destroying it returns the connection to the
// pool, unless the context of Acquire has ended or an exception is unwinding the stack. A request
// may then be incomplete, and the next user would get its reply, so the connection is closed.
template <class T>
class [[nodiscard]] ConnectionPool<T>::Lease {
 public:
  Lease(Lease&& other) noexcept
      : pool_(std::exchange(other.pool_, nullptr)),
        context_(std::move(other.context_)),
        exception_count_(other.exception_count_),
        connection_(std::exchange(other.connection_, std::nullopt)) {}
  Lease& operator=(Lease&& other) noexcept {
    if (this != &other) {
      std::destroy_at(this);
      std::construct_at(this, std::move(other));
    }
    return *this;
  }
  ~Lease() {
    if (connection_ && !context_.done() && std::uncaught_exceptions() <= exception_count_) {
      pool_->AddIdleConnection(*std::move(connection_));
    }
    Discard();
  }

  // It is a fatal error to call these after Discard or a move.
  T& operator*() {
    if (!connection_) internal::Fatal("a ConnectionPool's Lease was used after Discard or a move");
    return *connection_;
  }
  T* operator->() { return std::addressof(**this); }

  // Closes the connection, as after an error, and lets the pool open another.
  void Discard() {
    connection_.reset();
    if (pool_ != nullptr) std::exchange(pool_, nullptr)->slots_.Release();
  }

 private:
  friend ConnectionPool;

  Lease(ConnectionPool& pool, Context context) : pool_(&pool), context_(std::move(context)) {}

  ConnectionPool* pool_;
  Context context_;
  int exception_count_ = std::uncaught_exceptions();
  std::optional<T> connection_;
};

}  // namespace weft

#endif  // WEFT_SYNC_CONNECTION_POOL_H_
