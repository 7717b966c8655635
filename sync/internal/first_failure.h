#ifndef WEFT_SYNC_INTERNAL_FIRST_FAILURE_H_
#define WEFT_SYNC_INTERNAL_FIRST_FAILURE_H_

#include <atomic>
#include <exception>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "weft/base/captured_result.h"
#include "weft/base/platform.h"

namespace weft::internal {

// The first error or exception among functions that run concurrently. Until there is one, it costs
// one flag to construct and destroy.
class FirstFailure {
 public:
  FirstFailure() {}  // NOLINT(modernize-use-equals-default): `failure_` stays unconstructed
  FirstFailure(const FirstFailure&) = delete;
  FirstFailure& operator=(const FirstFailure&) = delete;
  [[gnu::always_inline]] ~FirstFailure() {
    if (has_failed()) [[unlikely]] {
      DestroyFailure();
    }
  }

  // It is a hint until the functions have ended.
  bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

  // Calls `body`, and records what it throws or the error that it returns. Returns whether that was
  // the first failure.
  template <class F>
  WEFT_ALWAYS_INLINE bool Run(F&& body) {
#ifdef __cpp_exceptions
    try {
      return RunAndRecordError(body);
    } catch (...) {
      return RecordCaughtException();
    }
#else
    return RunAndRecordError(body);
#endif
  }

  // Returns whether this was the first failure.
  bool Record(absl::Status error, std::exception_ptr exception = nullptr);

  // For the caller that recorded the first failure. The result is ok if that was an exception.
  const absl::Status& error() const { return failure_.error; }

  // Call it after the functions have ended. Rethrows the exception, or returns the status.
  WEFT_ALWAYS_INLINE absl::Status GetOutcome() const {
    if (!has_failed()) [[likely]] {
      return absl::OkStatus();
    }
    return RethrowOrGetError();
  }

 private:
  struct Failure {
    absl::Status error;
    std::exception_ptr exception;
  };

  template <class F>
  WEFT_ALWAYS_INLINE bool RunAndRecordError(F& body) {
    using Result = std::invoke_result_t<F&>;
    if constexpr (std::is_void_v<Result>) {
      body();
      return false;
    } else {
      static_assert(std::is_convertible_v<Result, absl::Status>,
                    "the function must return absl::Status or nothing");
      absl::Status status = body();
      return !status.ok() && Record(std::move(status));
    }
  }

#ifdef __cpp_exceptions
  [[gnu::cold, gnu::noinline]] bool RecordCaughtException() {
    return Record(absl::OkStatus(), GetCaughtException());
  }
#endif
  [[gnu::cold]] absl::Status RethrowOrGetError() const;
  [[gnu::cold]] void DestroyFailure();

  std::atomic<bool> has_failed_{false};
  union {
    Failure failure_;  // Constructed by the caller that sets `has_failed_`.
  };
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_FIRST_FAILURE_H_
