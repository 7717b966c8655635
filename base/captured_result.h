#ifndef WEFT_BASE_CAPTURED_RESULT_H_
#define WEFT_BASE_CAPTURED_RESULT_H_

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::internal {

#ifdef __cpp_exceptions
// Returns the exception that the enclosing `catch (...)` caught. The forced unwinding of
// pthread_exit cannot be stored, so it is rethrown.
inline std::exception_ptr GetCaughtException() {
  std::exception_ptr caught = std::current_exception();
  if (!caught) throw;
  return caught;
}
#endif

// Stores a function's return value or exception for another goroutine or thread.
template <class T>
class CapturedResult {
 public:
  template <class F>
  void Capture(F& f) {
#ifdef __cpp_exceptions
    try {
      Store(f);
    } catch (...) {
      exception_ = GetCaughtException();
    }
#else
    Store(f);
#endif
  }

  // Returns the value, or rethrows the exception.
  T Take() {
    if (exception_) std::rethrow_exception(exception_);
    if constexpr (!std::is_void_v<T>) return std::forward<T>(value_->value);
  }

 private:
  // Lets std::optional hold a reference.
  struct Wrapper {
    std::conditional_t<std::is_void_v<T>, bool, T> value;
  };

  template <class F>
  void Store(F& f) {
    if constexpr (std::is_void_v<T>) {
      f();
    } else {
      value_.emplace(Wrapper{f()});
    }
  }

  std::optional<Wrapper> value_;
  std::exception_ptr exception_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_CAPTURED_RESULT_H_
