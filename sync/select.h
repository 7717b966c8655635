// Go's select statement:
//
//   Select(OnRecv(jobs, [](std::optional<Job> job) { ... }),
//          OnSend(results, std::move(result), [] { ... }),
//          OnTimeout(1s, [] { ... }));
//
// A case refers to its channel, context and value, so write it inside the call. For cases that are
// known only at run time, see case_list.h.

#ifndef WEFT_SYNC_SELECT_H_
#define WEFT_SYNC_SELECT_H_

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/base/platform.h"
#include "weft/base/time.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/future.h"
#include "weft/sync/internal/chan_value.h"
#include "weft/sync/internal/select_cases.h"
#include "weft/sync/internal/select_operation.h"

namespace weft {

// The case is ready when `chan` has a value or is closed. The handler takes the result that Recv
// would return, or no argument.
template <class T, bool kCanSend, class F>
internal::RecvCase<T, F> OnRecv(const Chan<T, kCanSend, true>& chan, F handler) {
  return {internal::GetChanCore(chan), std::move(handler)};
}

// The case is ready when `chan` can take a value or is closed. Choosing it on a closed channel is a
// fatal error. An rvalue is moved from only if it is sent; any other value is copied.
template <class T, bool kCanRecv, class V = T, class F>
auto OnSend(const Chan<T, true, kCanRecv>& chan, V&& value, F handler) {
  if constexpr (std::is_same_v<V, T> && !internal::kIsWord<T>) {
    return internal::SendCase<T, T&, F>{internal::GetChanCore(chan), value, std::move(handler)};
  } else if constexpr (std::is_same_v<V, T>) {
    return internal::SendCase<T, T, F>{internal::GetChanCore(chan), std::forward<V>(value),
                                       std::move(handler)};
  } else {
    return internal::SendCase<T, T, F>{internal::GetChanCore(chan), internal::CopyForSend<T>(value),
                                       std::move(handler)};
  }
}

// The case is ready once the Select has waited for `timeout`, or at once if that is not positive.
template <class F>
internal::NonChanCase<internal::CaseRecord::Kind::kTimeout, F> OnTimeout(AnyDuration timeout,
                                                                         F handler) {
  return {.handler = std::move(handler), .timeout = timeout.nanos()};
}

// The case is ready once `context` has ended.
template <class F>
internal::NonChanCase<internal::CaseRecord::Kind::kContextDone, F> OnDone(const Context& context,
                                                                          F handler) {
  return {.handler = std::move(handler), .context = internal::GetContextState(context)};
}

// The case is ready once the goroutine of `future` has ended, and never if `future` is empty.
// Choosing it has the effect of Get: the handler takes the result, or Select rethrows the
// exception.
template <class T, class F>
internal::FutureCase<T, false, F> OnReady(Future<T>& future, F handler) {
  return {future, std::move(handler)};
}

// The same for a CaseList, which takes ownership of `future`.
template <class T, class F>
internal::FutureCase<T, true, F> OnReady(Future<T>&& future, F handler) {
  return {std::move(future), std::move(handler)};
}

// The case is chosen if no other case is ready, so the Select never waits.
template <class F>
internal::NonChanCase<internal::CaseRecord::Kind::kOtherwise, F> Otherwise(F handler) {
  return {.handler = std::move(handler)};
}

// Waits until a case is ready, completes only that case, runs its handler and returns the result,
// as the handlers' common type. Each ready case is equally likely. It allocates nothing.
template <internal::SelectCase... Cases>
WEFT_ALWAYS_INLINE auto Select(Cases&&... cases) {
  static_assert((!std::is_reference_v<Cases> && ...),
                "a case serves one Select: write it in the call, or keep it in a CaseList");
  static_assert((!internal::OwnsFuture<Cases> && ...),
                "a temporary Future waits in its destructor: pass a variable to OnReady");
  constexpr int kDefaultCount = ((Cases::kKind == internal::CaseRecord::Kind::kOtherwise) + ...);
  static_assert(kDefaultCount <= 1, "a Select has at most one Otherwise");
  using Result = std::common_type_t<internal::CaseResult<Cases>...>;

  std::array<internal::CaseRecord, sizeof...(cases)> records;
  std::array<std::uint32_t, 2 * sizeof...(cases)> scratch;
  internal::CaseRecord* next = records.data();
  (cases.InitializeRecord(*next++), ...);
  const std::uint32_t chosen_index =
      internal::SelectOperation(records.data(), sizeof...(cases), scratch.data())
          .Run(kDefaultCount == 0 ? internal::CallKind::kMayWait
                                  : internal::CallKind::kKeepsThread);
  return internal::RunChosenCase<Result>(chosen_index, records[chosen_index], cases...);
}

// A Select with no cases waits forever.
[[noreturn]] inline void Select() {
  internal::WaitForContextOrDeadline(nullptr, internal::WaitReason::kSelectNoCases, kNever);
  std::unreachable();
}

}  // namespace weft

#endif  // WEFT_SYNC_SELECT_H_
