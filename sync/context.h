// Cancellation, deadlines and request-scoped values. They also work with no runtime alive.

#ifndef WEFT_SYNC_CONTEXT_H_
#define WEFT_SYNC_CONTEXT_H_

#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "weft/base/time.h"
#include "weft/sync/internal/context_state.h"
#include "weft/sync/internal/ref_ptr.h"

namespace weft {

class Context;

namespace internal {

// A node in a context's list of values, which is ordered from newest to oldest.
struct ContextValue {
  ContextValue(RefPtr<ContextValue> parent_value, const void* value_key)
      : parent(std::move(parent_value)), key(value_key) {}
  virtual ~ContextValue() = default;
  static void Destroy(ContextValue* node) { DestroyChain(node); }

  RefCount ref_count;
  RefPtr<ContextValue> parent;
  const void* key;
};

template <class T>
struct TypedContextValue final : ContextValue {
  TypedContextValue(RefPtr<ContextValue> parent_value, const void* value_key, T initial_value)
      : ContextValue(std::move(parent_value), value_key), value(std::move(initial_value)) {}

  T value;
};

// Returns null for a context that never ends.
inline ContextState* GetContextState(const Context& context);

}  // namespace internal

// Names a value of type T in contexts. Each object is a different key, so define it once:
//
//   inline constexpr weft::ContextKey<std::string> kUser;
template <class T>
class ContextKey {
 public:
  constexpr ContextKey() = default;
  ContextKey(const ContextKey&) = delete;
  ContextKey& operator=(const ContextKey&) = delete;
};

// Signals that work should stop. It is a read-only view, cheap to copy and safe to share. Only the
// CancelScope that created it, an ancestor's CancelScope or a deadline can end it.
class Context {
 public:
  // Returns a context that never ends and has no values.
  static Context Background() { return {}; }

  // Returns ok until the context ends. From then on it returns Cancelled or DeadlineExceeded,
  // according to which event came first.
  absl::Status status() const;
  // Returns whether status() is not ok.
  bool done() const;
  // Returns the cause that was passed to the Cancel that ended the context, or else status().
  absl::Status cause() const;
  // Returns the earliest deadline of this context and its ancestors, or else kNoDeadline.
  Time deadline() const;

  // Waits until the context ends.
  void Wait() const;

  // Returns a token that is stopped when the context ends. Its callbacks run in the caller of
  // Cancel or, at a deadline, in a new goroutine. If a plain thread was the first to ask for the
  // token, a deadline runs them on a helper thread.
  std::stop_token stop_token() const;

  // Returns a context that ends with this one and maps `key` to `value`.
  template <class T>
  [[nodiscard]] Context WithValue(const ContextKey<T>& key, std::type_identity_t<T> value) const {
    return {state_, internal::RefPtr<internal::ContextValue>::Adopt(
                        new internal::TypedContextValue<T>(values_, &key, std::move(value)))};
  }

  // Returns the newest value for `key`, or null. The value lives at least as long as this context.
  template <class T>
  const T* value(const ContextKey<T>& key) const {
    const internal::ContextValue* node = FindValue(&key);
    if (node == nullptr) return nullptr;
    return std::addressof(static_cast<const internal::TypedContextValue<T>*>(node)->value);
  }

  // Returns a context that has the same values and never ends.
  [[nodiscard]] Context WithoutCancel() const { return {{}, values_}; }

 private:
  friend class CancelScope;
  friend internal::ContextState* internal::GetContextState(const Context& context);

  Context() = default;
  Context(internal::RefPtr<internal::ContextState> state,
          internal::RefPtr<internal::ContextValue> values)
      : state_(std::move(state)), values_(std::move(values)) {}

  const internal::ContextValue* FindValue(const void* key) const;

  internal::RefPtr<internal::ContextState> state_;
  internal::RefPtr<internal::ContextValue> values_;
};

inline internal::ContextState* internal::GetContextState(const Context& context) {
  return context.state_.get();
}

// Creates a context that ends with `parent`, when Cancel is called or when the scope is destroyed,
// whichever comes first. The context has the parent's values. No method waits.
class [[nodiscard]] CancelScope {
 public:
  explicit CancelScope(const Context& parent);
  // The context also ends after `timeout`, or at `deadline`.
  CancelScope(const Context& parent, AnyDuration timeout);
  CancelScope(const Context& parent, Time deadline);
  // The context is also cancelled when `token` is stopped.
  CancelScope(const Context& parent, std::stop_token token);

  // A scope that has been moved from cancels nothing. Assigning to one cancels its old context.
  CancelScope(CancelScope&& other) noexcept;
  CancelScope& operator=(CancelScope&& other) noexcept;
  ~CancelScope();

  Context context() const& { return context_; }
  // A temporary scope cancels its context at the end of the statement. Store it in a variable.
  Context context() const&& = delete;

  // Ends the context and its descendants, unless it has already ended. Any goroutine or thread may
  // call it at any time.
  void Cancel() const { Cancel(absl::OkStatus()); }
  // The same, and Context::cause will return `cause`.
  void Cancel(absl::Status cause) const;

 private:
  struct StopCallback;

  Context context_;
  std::unique_ptr<StopCallback> stop_callback_;
};

// Waits for `duration` and returns ok, or returns the context's status as soon as it has ended.
absl::Status Sleep(const Context& context, AnyDuration duration);

}  // namespace weft

#endif  // WEFT_SYNC_CONTEXT_H_
