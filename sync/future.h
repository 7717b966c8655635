#ifndef WEFT_SYNC_FUTURE_H_
#define WEFT_SYNC_FUTURE_H_

#include <coroutine>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/scheduler/go_options.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/completion.h"
#include "weft/sync/internal/future_state.h"

namespace weft {

template <class T>
class Future;

namespace internal {

template <class T, bool kOwnsFuture, class F>
struct FutureCase;

// The result of `co_await future`.
template <class T>
class FutureAwaiter {
 public:
  explicit FutureAwaiter(Future<T>& future) : future_(future) {}
  FutureAwaiter(const FutureAwaiter&) = delete;
  FutureAwaiter& operator=(const FutureAwaiter&) = delete;
  ~FutureAwaiter() {
    if (is_suspended_ && !IsProcessExiting()) {
      Fatal("a coroutine was destroyed while it was suspended in co_await on a Future");
    }
  }

  bool await_ready() const { return future_.ready(); }

  void await_suspend(std::coroutine_handle<> coroutine) {
    is_suspended_ = true;
    auto resume_when_ready = [this, coroutine] {
      future_.Wait();
      is_suspended_ = false;
      coroutine.resume();
    };
    Spawn(nullptr, resume_when_ready);  // From here on, this object may have been destroyed.
  }

  T await_resume() { return future_.Get(); }

 private:
  Future<T>& future_;
  bool is_suspended_ = false;
};

// The type that holds a T or an error, without nesting one status in another.
template <class T>
struct ResultOrStatus : std::type_identity<absl::StatusOr<T>> {};
template <class T>
struct ResultOrStatus<absl::StatusOr<T>> : ResultOrStatus<T> {};
template <class T>
struct ResultOrStatus<T&> : ResultOrStatus<std::remove_cv_t<T>> {};
template <>
struct ResultOrStatus<absl::Status> : std::type_identity<absl::Status> {};
template <>
struct ResultOrStatus<void> : ResultOrStatus<absl::Status> {};

// `options` and `cancel_scope` may be null.
template <class F>
WEFT_ALWAYS_INLINE Future<std::invoke_result_t<F&>> StartAsync(
    const GoOptions* options, F& f, std::unique_ptr<CancelScope> cancel_scope = nullptr) {
  using T = std::invoke_result_t<F&>;
  FutureState<T>* const state = FutureState<T>::Create();
  absl::Cleanup cleanup = [state] { FutureState<T>::Destroy(state); };  // Moving `f` may throw.
  state->cancel_scope = std::move(cancel_scope);
  ClosureWithEpilogue closure{[state, f = std::move(f)]() mutable { state->result.Capture(f); },
                              [state](bool is_called) { state->completion.Signal(is_called); }};
  Spawn(options, closure, &state->completion);
  std::move(cleanup).Cancel();
  return Future<T>(state);
}

template <class F>
Future<std::invoke_result_t<F&, const Context&>> StartCancellableAsync(const GoOptions* options,
                                                                       const Context& parent,
                                                                       F& f) {
  auto cancel_scope = std::make_unique<CancelScope>(parent);
  auto body = [context = cancel_scope->context(), f = std::move(f)]() mutable -> decltype(auto) {
    return std::invoke(f, std::as_const(context));
  };
  return StartAsync(options, body, std::move(cancel_scope));
}

}  // namespace internal

// The result of a goroutine that Async started. It can be moved. Destroying it, or assigning to it,
// cancels the context that Async gave the goroutine, if any, then waits for the goroutine and
// discards its result or exception.
//
// Get leaves it empty. It is a fatal error to wait on an empty Future.
template <class T>
class [[nodiscard]] Future {
 public:
  constexpr Future() = default;
  explicit Future(internal::FutureState<T>* state) : state_(state) {}

  // Waits, then returns what the function returned or rethrows what it threw. If the goroutine has
  // not started, the caller runs it.
  WEFT_ALWAYS_INLINE T Get() {
    completion().Join();
    return TakeResult();
  }
  // Returns a StatusOr<T>, or a Status if T is void, or T itself if T is a Status or a StatusOr. If
  // `context` ends first, the goroutine continues and Get may be called again.
  internal::ResultOrStatus<T>::type Get(const Context& context) & {
    if (absl::Status status = Wait(context); !status.ok()) return status;
    if constexpr (std::is_void_v<T>) {
      TakeResult();
      return absl::OkStatus();
    } else {
      return TakeResult();
    }
  }

  // `co_await future` is Get for a C++ coroutine of any type. If the result is not ready, it
  // suspends the coroutine, and a new goroutine later resumes it. It is a fatal error to destroy
  // the coroutine in between.
  internal::FutureAwaiter<T> operator co_await() { return internal::FutureAwaiter<T>(*this); }

  // These do not consume the result.
  void Wait() const { completion().Wait(); }
  absl::Status Wait(const Context& context) const& { return completion().Wait(context); }
  bool ready() const { return completion().IsDone(); }

  // Returns whether the Future is not empty.
  bool valid() const { return state_ != nullptr; }

  // A temporary could not time out, because its destructor waits. Store the Future in a variable,
  // or call Async(context, f).Get().
  void Get(const Context&) && = delete;        // Use Async(context, f).Get(): a temporary waits.
  void Wait(const Context&) const&& = delete;  // Use Async(context, f).Wait(): a temporary waits.

 private:
  template <class, bool, class>
  friend struct internal::FutureCase;

  using State = internal::FutureState<T>;

  internal::Completion& completion() const {
    if (!valid()) [[unlikely]] {
      internal::Fatal("use of an empty Future: its result was taken, or it was moved or never set");
    }
    return state_->completion;
  }

  WEFT_ALWAYS_INLINE T TakeResult() {
    State* const state = state_.release();
    const typename State::ScopedDestroy scoped_destroy{state};
    return state->result.Take();
  }

  std::unique_ptr<State, typename State::JoinAndDestroy> state_;
};

// Runs `f` as a new goroutine, and returns a Future for its result. It never waits.
template <class F>
WEFT_ALWAYS_INLINE Future<std::invoke_result_t<F&>> Async(F f) {
  return internal::StartAsync(nullptr, f);
}

template <class F>
WEFT_ALWAYS_INLINE Future<std::invoke_result_t<F&>> Async(const GoOptions& options, F f) {
  return internal::StartAsync(&options, f);
}

// The same, but passes `f` a context that ends with `parent` or when the Future becomes empty.
template <class F>
Future<std::invoke_result_t<F&, const Context&>> Async(const Context& parent, F f) {
  return internal::StartCancellableAsync(nullptr, parent, f);
}

template <class F>
Future<std::invoke_result_t<F&, const Context&>> Async(const GoOptions& options,
                                                       const Context& parent, F f) {
  return internal::StartCancellableAsync(&options, parent, f);
}

}  // namespace weft

#endif  // WEFT_SYNC_FUTURE_H_
