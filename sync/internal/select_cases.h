// The types that OnRecv, OnSend, OnTimeout, OnDone, OnReady and Otherwise return. Each one
// initializes a CaseRecord, and runs its handler if that record is chosen. A case does not own its
// channel or context; Retain returns a reference that does.

#ifndef WEFT_SYNC_INTERNAL_SELECT_CASES_H_
#define WEFT_SYNC_INTERNAL_SELECT_CASES_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "weft/sync/future.h"
#include "weft/sync/internal/chan_operations.h"
#include "weft/sync/internal/chan_value.h"
#include "weft/sync/internal/ref_ptr.h"
#include "weft/sync/internal/select_operation.h"

namespace weft::internal {

template <class T, class F>
struct [[nodiscard]] RecvCase {
  static constexpr CaseRecord::Kind kKind = CaseRecord::Kind::kRecv;
  static constexpr bool kTakesValue = std::is_invocable_v<F&, std::optional<T>>;
  static_assert(kTakesValue || std::is_invocable_v<F&>,
                "OnRecv's handler takes a std::optional<T>, or nothing");

  void InitializeRecord(CaseRecord& record) {
    record.SetChan(kKind, chan, MakeRecvPayload(received));
  }
  RefPtr<ChanCore> Retain() const { return RefPtr<ChanCore>::Share(chan); }

  [[gnu::always_inline]] decltype(auto) Run(const CaseRecord& record) {
    // `received` must be empty if this case is used again.
    const absl::Cleanup cleanup = [this] { received.reset(); };
    if (!record.found_closed()) StoreReceivedWord(record.waiter.value, received);
    if constexpr (kTakesValue) {
      return std::invoke(handler, std::move(received));
    } else {
      return std::invoke(handler);
    }
  }

  ChanCore* chan;
  F handler;
  std::optional<T> received = std::nullopt;
};

// `StoredValue` is T, or T& for a value that stays with the caller.
template <class T, class StoredValue, class F>
struct [[nodiscard]] SendCase {
  static constexpr CaseRecord::Kind kKind = CaseRecord::Kind::kSend;
  static_assert(std::is_invocable_v<F&>, "OnSend's handler takes no arguments");

  void InitializeRecord(CaseRecord& record) {
    record.SetChan(kKind, chan, MakeSendPayload<T>(value));
  }
  RefPtr<ChanCore> Retain() const { return RefPtr<ChanCore>::Share(chan); }

  [[gnu::always_inline]] decltype(auto) Run(const CaseRecord& record) {
    if (record.found_closed()) ReportSendOnClosed();
    return std::invoke(handler);
  }

  ChanCore* chan;
  StoredValue value;
  F handler;
};

// The case of a timeout, of a context, or the default case.
template <CaseRecord::Kind kCaseKind, class F>
struct [[nodiscard]] NonChanCase {
  static constexpr CaseRecord::Kind kKind = kCaseKind;
  static_assert(std::is_invocable_v<F&>, "this case's handler takes no arguments");

  void InitializeRecord(CaseRecord& record) const {
    record.kind = kKind;
    if constexpr (kKind == CaseRecord::Kind::kTimeout) record.timeout = timeout;
    if constexpr (kKind == CaseRecord::Kind::kContextDone) {
      record.context = context;
      if (context == nullptr) record.kind = CaseRecord::Kind::kNever;
    }
  }
  RefPtr<ContextState> Retain() const { return RefPtr<ContextState>::Share(context); }

  [[gnu::always_inline]] decltype(auto) Run(const CaseRecord& /*record*/) {
    return std::invoke(handler);
  }

  F handler;
  Nanos timeout = 0;
  ContextState* context = nullptr;
};

// If `kOwnsFuture`, the case is for a CaseList, and otherwise for a single Select.
template <class T, bool kOwnsFuture, class F>
struct [[nodiscard]] FutureCase {
  static constexpr CaseRecord::Kind kKind = CaseRecord::Kind::kFutureReady;
  static constexpr bool kHasOwnedFuture = kOwnsFuture;

  void InitializeRecord(CaseRecord& record) const {
    record.kind = future.valid() ? kKind : CaseRecord::Kind::kNever;
    if (future.valid()) record.completion = &future.completion();
  }
  std::nullptr_t Retain() const { return nullptr; }

  decltype(auto) Run(const CaseRecord& /*record*/) {
    if constexpr (std::is_void_v<T>) {
      static_assert(std::is_invocable_v<F&>, "for a Future<void>, the handler takes no arguments");
      future.TakeResult();
      return std::invoke(handler);
    } else {
      static_assert(std::is_invocable_v<F&, T>, "OnReady's handler takes the Future's result");
      return std::invoke(handler, future.TakeResult());
    }
  }

  std::conditional_t<kOwnsFuture, Future<T>, Future<T>&> future;
  F handler;
};

template <class C>
concept OwnsFuture = C::kHasOwnedFuture;

template <class C>
concept SelectCase = requires(std::remove_cvref_t<C>& select_case, CaseRecord& record) {
  select_case.InitializeRecord(record);
};

template <class C>
using CaseResult = decltype(std::declval<C&>().Run(std::declval<CaseRecord&>()));

template <class Result, class First, class... Rest>
WEFT_ALWAYS_INLINE Result RunChosenCase(std::uint32_t index, const CaseRecord& record, First& first,
                                        Rest&... rest) {
  if constexpr (sizeof...(rest) != 0) {
    if (index != 0) return RunChosenCase<Result>(index - 1, record, rest...);
  }
  return first.Run(record);
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_SELECT_CASES_H_
