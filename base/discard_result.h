#ifndef WEFT_BASE_DISCARD_RESULT_H_
#define WEFT_BASE_DISCARD_RESULT_H_

#include <functional>
#include <type_traits>
#include <utility>

#include "weft/base/platform.h"

namespace weft::internal {

// Whether `F` returns an absl::Status or an absl::StatusOr.
template <class F>
concept ReturnsStatus = requires(std::invoke_result_t<F> result) { result.IgnoreError(); };

// Calls a user's function whose result has no receiver.
template <class F>
WEFT_ALWAYS_INLINE void InvokeAndDiscardResult(F&& f) {
  static_assert(!ReturnsStatus<F>,
                "the Status that this function returns would be lost; handle it in the function, "
                "or run the function with weft::Group or weft::Async");
  static_cast<void>(std::invoke(std::forward<F>(f)));
}

}  // namespace weft::internal

#endif  // WEFT_BASE_DISCARD_RESULT_H_
