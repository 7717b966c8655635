// Data parallelism. Each call runs its bodies on as many processors as are free, and returns when
// all have ended. The calls may nest. On a plain thread they need a runtime to be alive.
//
// A body runs in the calling goroutine or in a child of it, which inherits its priority and its
// InheritedLocal values. It may wait, also for another body. It returns absl::Status or nothing.
// After every body that began has ended, the first exception is rethrown or the first error is
// returned.

#ifndef WEFT_SYNC_PARALLEL_H_
#define WEFT_SYNC_PARALLEL_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/first_failure.h"
#include "weft/sync/internal/fork_join.h"
#include "weft/sync/internal/parallel_loop.h"

namespace weft {
namespace internal {

template <class F>
WEFT_ALWAYS_INLINE void InvokeAll(FirstFailure& failure, F& body) {
  failure.Run(body);
}

template <class F, class... Rest>
  requires(sizeof...(Rest) > 0)
WEFT_ALWAYS_INLINE void InvokeAll(FirstFailure& failure, F& first, Rest&... rest) {
  ForkJoin([&] { failure.Run(first); }, [&](bool /*is_forked*/) { InvokeAll(failure, rest...); });
}

// Returns a Status only if the caller has something to report.
template <bool kMayFail>
WEFT_ALWAYS_INLINE auto ReturnIf(absl::Status&& status) {
  if constexpr (kMayFail) return std::move(status);
}

template <class F, class... Args>
inline constexpr bool kReturnsValue = !std::is_void_v<std::invoke_result_t<F&, Args...>>;

// Maps iteration numbers to the values of an integer range, whose bounds may have different types.
template <std::integral Begin, std::integral End>
struct IndexRange {
  using Index = std::common_type_t<Begin, End>;

  IndexRange(Begin begin, End end) : first(static_cast<Index>(begin)) {
    if (std::cmp_greater_equal(+begin, +end)) return;
    if (std::cmp_not_equal(+begin, +first)) {
      Fatal("a parallel loop begins at %lld, but its end has an unsigned type",
            static_cast<long long>(begin));
    }
    size = static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin);
  }

  Index operator[](std::uint64_t iteration) const {
    return static_cast<Index>(static_cast<std::uint64_t>(first) + iteration);
  }

  Index first;
  std::uint64_t size = 0;
};

template <class Range, class F>
absl::Status ForEachIndex(const Context* context, Range range, F& body) {
  using Index = Range::Index;
  if (range.size == 0) return absl::OkStatus();
  const auto run_part = [&](std::uint64_t begin, std::uint64_t end,
                            std::optional<std::monostate>& /*result*/) {
    for (Index index = range[begin], last = range[end]; index != last; ++index) {
      if constexpr (kReturnsValue<F, Index>) {
        static_assert(std::is_convertible_v<std::invoke_result_t<F&, Index>, absl::Status>,
                      "a ParallelFor body must return absl::Status or nothing");
        if (absl::Status status = std::invoke(body, Index{index}); !status.ok()) return status;
      } else {
        std::invoke(body, Index{index});
      }
    }
    return absl::OkStatus();
  };
  const auto combine = [](std::monostate left, std::monostate /*right*/) { return left; };
  std::optional<std::monostate> result;
  return RunParallelLoop(context, range.size, result, run_part, combine);
}

// Returns a function that calls `body` with the element of `range` at an index.
template <class Range, class F>
auto BindElements(Range& range, F& body) {
  return [&body, first = std::ranges::begin(range)](std::ptrdiff_t index) {
    return std::invoke(body, first[index]);
  };
}

template <class Range, class T, class Map, class Combine>
absl::Status ReduceIndexes(const Context* context, Range range, const T& identity, Map& map,
                           Combine& combine, std::optional<T>& result) {
  if (range.size == 0) {
    result.emplace(identity);
    return absl::OkStatus();
  }
  const auto run_part = [&](std::uint64_t begin, std::uint64_t end, std::optional<T>& part) {
    T sum = identity;
    for (auto index = range[begin], last = range[end]; index != last; ++index) {
      sum = std::invoke(combine, std::move(sum), std::invoke(map, auto(index)));
    }
    part.emplace(std::move(sum));
  };
  return RunParallelLoop(context, range.size, result, run_part, combine);
}

}  // namespace internal

// Calls every body, even if one fails. Returns absl::Status if any of them does.
//
//   weft::ParallelInvoke([&] { Sort(left); }, [&] { Sort(right); });
template <std::invocable... F>
  requires(sizeof...(F) > 0)
WEFT_ALWAYS_INLINE auto ParallelInvoke(F&&... bodies) {
  internal::FirstFailure failure;
  if (internal::IsPlainThread(CurrentThread())) [[unlikely]] {
    internal::RunInGoroutine([&] { internal::InvokeAll(failure, bodies...); });
  } else {
    internal::InvokeAll(failure, bodies...);
  }
  return internal::ReturnIf<(internal::kReturnsValue<F> || ...)>(failure.GetOutcome());
}

// Calls `body(index)` for each index in [begin, end), which may be empty or reversed. After a
// failure, iterations that have not begun may be skipped. Returns absl::Status if `body` does.
//
// Iterations that have proved fast are grouped, and run in order within a group. Such a loop must
// not wait for a later iteration.
template <std::integral Begin, std::integral End, class F>
auto ParallelFor(Begin begin, End end, F&& body) {
  return internal::ReturnIf<internal::kReturnsValue<F, std::common_type_t<Begin, End>>>(
      internal::ForEachIndex(nullptr, internal::IndexRange(begin, end), body));
}

// The same. If `context` ends first, skips the remaining iterations and returns its status.
template <std::integral Begin, std::integral End, class F>
absl::Status ParallelFor(const Context& context, Begin begin, End end, F&& body) {
  return internal::ForEachIndex(&context, internal::IndexRange(begin, end), body);
}

// These call `body(element)` for each element of `range`.
template <std::ranges::random_access_range Range, class F>
  requires std::ranges::sized_range<Range>
auto ParallelFor(Range&& range, F&& body) {
  return ParallelFor(0, std::ranges::ssize(range), internal::BindElements(range, body));
}

template <std::ranges::random_access_range Range, class F>
  requires std::ranges::sized_range<Range>
absl::Status ParallelFor(const Context& context, Range&& range, F&& body) {
  return ParallelFor(context, 0, std::ranges::ssize(range), internal::BindElements(range, body));
}

// Returns `identity` combined with `map(index)` for each index in [begin, end), in order. The
// grouping varies, so `combine` must be associative, and a floating-point sum may differ in its
// last digits from run to run. As in std::accumulate, `identity` decides the type of the sum.
//
//   const auto get_value = [&](int i) { return values[i]; };
//   const double total = weft::ParallelReduce(0, size, 0.0, get_value, std::plus());
template <std::integral Begin, std::integral End, class T, class Map, class Combine>
// NOLINTNEXTLINE(performance-unnecessary-value-param): `identity` must decay.
T ParallelReduce(Begin begin, End end, T identity, Map&& map, Combine&& combine) {
  std::optional<T> result;
  // Only an exception can make it fail.
  internal::ReduceIndexes(nullptr, internal::IndexRange(begin, end), identity, map, combine, result)
      .IgnoreError();
  return *std::move(result);
}

// The same. If `context` ends first, returns its status.
template <std::integral Begin, std::integral End, class T, class Map, class Combine>
absl::StatusOr<T> ParallelReduce(const Context& context, Begin begin, End end, T identity,
                                 Map&& map, Combine&& combine) {
  std::optional<T> result;
  absl::Status status = internal::ReduceIndexes(&context, internal::IndexRange(begin, end),
                                                identity, map, combine, result);
  if (!status.ok()) return status;
  return *std::move(result);
}

}  // namespace weft

#endif  // WEFT_SYNC_PARALLEL_H_
