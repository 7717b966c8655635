// The operations behind Chan's methods. A null `core` is the nil channel.

#ifndef WEFT_SYNC_INTERNAL_CHAN_OPERATIONS_H_
#define WEFT_SYNC_INTERNAL_CHAN_OPERATIONS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/current.h"
#include "weft/sync/internal/cancellable_wait.h"
#include "weft/sync/internal/chan_core.h"
#include "weft/sync/internal/chan_value.h"

namespace weft::internal {

[[noreturn, gnu::cold]] void ReportSendOnClosed();
absl::Status MakeClosedError(ChanDirection direction);
bool CloseChan(ChanCore* core);
std::size_t GetChanSize(ChanCore* core);

// Sends or receives if that needs no wait, and otherwise returns kWouldBlock.
ChanResult TrySendOrRecv(ChanCore* core, ChanDirection direction, Payload& payload);
// Sends or receives, or returns kWouldBlock once `context`, which may be null, has ended. `records`
// says whether an object's payload points into the caller's stack.
ChanResult SendOrRecv(ChanCore* core, ChanDirection direction, Payload& payload,
                      ContextState* context, WaitRecords records);

// A Send or Recv with no context is the most frequent operation, so it is split to make its switch
// in the user's frame. These functions are the part before the switch. If the caller parks or the
// channel is closed, they point `outcome` at the waiter that holds the result. If the operation
// completes at once, they do not modify `outcome`.
PendingSwitch BeginSendWord(ThreadState& thread, ChanCore* core, Payload word,
                            const Waiter*& outcome);
PendingSwitch BeginRecvWord(ThreadState& thread, ChanCore* core, Payload& word,
                            const Waiter*& outcome);
// Unless these set `outcome`, the caller must pass `transfer` to MoveObjects.
PendingSwitch BeginSendObject(ThreadState& thread, ChanCore* core, Payload source,
                              const Waiter*& outcome, ChanTransfer& transfer);
PendingSwitch BeginRecvObject(ThreadState& thread, ChanCore* core, Payload destination,
                              const Waiter*& outcome, ChanTransfer& transfer);

inline bool IsCompleted(const Waiter& outcome) {
  return outcome.result == std::to_underlying(ChanResult::kCompleted);
}

WEFT_ALWAYS_INLINE bool SendWord(ChanCore* core, Payload word) {
  const Waiter* outcome = nullptr;
  RuntimeScope scope(CallKind::kMayWait);
  scope.Switch(BeginSendWord(scope.thread(), core, word, outcome));
  return outcome == nullptr || IsCompleted(*outcome);
}

WEFT_ALWAYS_INLINE bool RecvWord(ChanCore* core, Payload& word) {
  const Waiter* outcome = nullptr;
  RuntimeScope scope(CallKind::kMayWait);
  scope.Switch(BeginRecvWord(scope.thread(), core, word, outcome));
  if (outcome == nullptr) return true;
  word = outcome->value;
  return IsCompleted(*outcome);
}

// It is out of line so that its code exists once for each type, not once for each call site.
template <class T, ChanDirection kDirection>
[[gnu::noinline]] void MoveObjects(const ChanCore& core, Payload payload,
                                   const ChanTransfer& transfer) {
  core.MoveTypedObjects<kDirection>(kObjectType<T>, payload, transfer, CallKind::kMayWait);
}

template <class T, ChanDirection kDirection>
[[gnu::noinline]] bool TryMoveThroughRingOutOfLine(ChanCore& core, Payload payload) {
  ChanTransfer transfer;
  {
    const RuntimeScope scope(CallKind::kMayWait);
    const BiasedLockHolder holder(core.lock, scope.thread().bias);
    if (!core.TryReserveSlot<kDirection>(transfer)) return false;
  }
  core.MoveTypedObjects<kDirection>(kObjectType<T>, payload, transfer, CallKind::kMayWait);
  return true;
}

// The fast path of a buffered channel of objects, which neither parks nor wakes a goroutine.
template <class T, ChanDirection kDirection>
WEFT_ALWAYS_INLINE bool TryMoveThroughRing(ChanCore* core, void* address,
                                           const ContextState* context) {
  return context == nullptr && core != nullptr && core->capacity() != 0 &&
         TryMoveThroughRingOutOfLine<T, kDirection>(*core, ToPayload(address));
}

// `payload` may point into the caller's stack.
template <class T, ChanDirection kDirection>
WEFT_ALWAYS_INLINE ChanResult SendOrRecvObject(ChanCore* core, Payload payload,
                                               ContextState* context) {
  if (context != nullptr) {
    return SendOrRecv(core, kDirection, payload, context, WaitRecords::kOnStack);
  }
  constexpr auto kBegin = kDirection == ChanDirection::kSend ? BeginSendObject : BeginRecvObject;
  const Waiter* outcome = nullptr;
  ChanTransfer transfer;
  {
    RuntimeScope scope(CallKind::kMayWait);
    scope.Switch(kBegin(scope.thread(), core, payload, outcome, transfer));
    if (outcome != nullptr) return static_cast<ChanResult>(outcome->result);
  }
  MoveObjects<T, kDirection>(*core, payload, transfer);
  return ChanResult::kCompleted;
}

// A goroutine with a private stack keeps its object on the heap while it waits, because its stack
// may be packed.
template <class T>
[[gnu::noinline]] ChanResult SendViaHeap(ChanCore* core, T& value, ContextState* context) {
  const auto heap_value = std::make_unique<std::optional<T>>(std::in_place, std::move(value));
  Payload payload = ToPayload(std::addressof(**heap_value));
  const ChanResult result =
      SendOrRecv(core, ChanDirection::kSend, payload, context, WaitRecords::kOffStack);
  if (result != ChanResult::kCompleted) value = std::move(**heap_value);
  return result;
}

template <class T>
[[gnu::noinline]] ChanResult RecvViaHeap(ChanCore* core, std::optional<T>& destination,
                                         ContextState* context) {
  const auto heap_value = std::make_unique<std::optional<T>>();
  Payload payload = ToPayload(heap_value.get());
  const ChanResult result =
      SendOrRecv(core, ChanDirection::kRecv, payload, context, WaitRecords::kOffStack);
  if (result == ChanResult::kCompleted) destination.emplace(std::move(**heap_value));
  return result;
}

// Moves from `value` only if it returns kCompleted.
template <class T>
WEFT_ALWAYS_INLINE ChanResult SendValue(ChanCore* core, T& value, ContextState* context) {
  if constexpr (kIsWord<T>) {
    Payload word = ToWord(value);
    if (context == nullptr) {
      return SendWord(core, word) ? ChanResult::kCompleted : ChanResult::kClosed;
    }
    return SendOrRecv(core, ChanDirection::kSend, word, context, WaitRecords::kOffStack);
  } else {
    if (TryMoveThroughRing<T, ChanDirection::kSend>(core, std::addressof(value), context))
      return ChanResult::kCompleted;
    // If T is not move-assignable, a failed send could not restore `value`. It then stays on the
    // stack, which is not packed.
    if constexpr (std::is_move_assignable_v<T>) {
      if (HasPrivateStack(CurrentThread())) return SendViaHeap(core, value, context);
    }
    return SendOrRecvObject<T, ChanDirection::kSend>(core, ToPayload(std::addressof(value)),
                                                     context);
  }
}

// `destination` must be empty. It is set only if this returns kCompleted.
template <class T>
WEFT_ALWAYS_INLINE ChanResult RecvValue(ChanCore* core, std::optional<T>& destination,
                                        ContextState* context) {
  if constexpr (kIsWord<T>) {
    Payload word = 0;
    ChanResult result;
    if (context == nullptr) {
      result = RecvWord(core, word) ? ChanResult::kCompleted : ChanResult::kClosed;
    } else {
      result = SendOrRecv(core, ChanDirection::kRecv, word, context, WaitRecords::kOffStack);
    }
    if (result == ChanResult::kCompleted) destination.emplace(FromWord<T>(word));
    return result;
  } else {
    if (TryMoveThroughRing<T, ChanDirection::kRecv>(core, std::addressof(destination), context))
      return ChanResult::kCompleted;
    if (HasPrivateStack(CurrentThread())) return RecvViaHeap(core, destination, context);
    return SendOrRecvObject<T, ChanDirection::kRecv>(core, ToPayload(std::addressof(destination)),
                                                     context);
  }
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_CHAN_OPERATIONS_H_
