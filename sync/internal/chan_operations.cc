#include "weft/sync/internal/chan_operations.h"

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

constexpr Waiter kClosedOutcome{};
static_assert(kClosedOutcome.result == std::to_underlying(ChanResult::kClosed));

constexpr WaitReason GetWaitReason(ChanDirection direction) {
  return direction == ChanDirection::kSend ? WaitReason::kChanSend : WaitReason::kChanReceive;
}

constexpr WaitReason GetNilWaitReason(ChanDirection direction) {
  return direction == ChanDirection::kSend ? WaitReason::kChanSendNil : WaitReason::kChanReceiveNil;
}

[[gnu::cold, gnu::noinline]] PendingSwitch ParkForever(ThreadState& thread,
                                                       ChanDirection direction) {
  // The leak detector reads `contested`, which a wait with a context sets.
  BeginWait(thread, GetNilWaitReason(direction), WaitRecords::kOffStack).waiter.contested = false;
  return PrepareToPark(thread);
}

// The part before the switch of a Send or Recv that has no context. `TransferOutput` is empty for a
// word, and is ChanTransfer& for an object.
template <ChanDirection kDirection, class... TransferOutput>
struct OperationWithoutContext {
  static constexpr bool kIsWordChan = sizeof...(TransferOutput) == 0;
  // The payload is passed by value where possible, so that BeginUnbiased is a tail call.
  using PayloadParameter =
      std::conditional_t<kIsWordChan && kDirection == ChanDirection::kRecv, Payload&, Payload>;

  WEFT_ALWAYS_INLINE static PendingSwitch Begin(ThreadState& thread, ChanCore* core,
                                                PayloadParameter payload, const Waiter*& outcome,
                                                TransferOutput... transfer_output) {
    BiasedGuard guard;
    if (core == nullptr || IsPlainThread(thread) || !core->lock.LockIfBiased(thread.bias, guard)) {
      return BeginUnbiased(thread, core, payload, outcome, transfer_output...);
    }
    return BeginLocked</*kOnGoroutine=*/true>(thread, core, guard, payload, outcome,
                                              transfer_output...);
  }

  [[gnu::noinline]] static PendingSwitch BeginUnbiased(ThreadState& thread, ChanCore* core,
                                                       PayloadParameter payload,
                                                       const Waiter*& outcome,
                                                       TransferOutput... transfer_output) {
    if (core == nullptr) return ParkForever(thread, kDirection);
    return BeginLocked</*kOnGoroutine=*/false>(thread, core, core->lock.Lock(thread.bias), payload,
                                               outcome, transfer_output...);
  }

  template <bool kOnGoroutine>
  WEFT_INLINE_IF_OPTIMIZED static PendingSwitch BeginLocked(ThreadState& thread, ChanCore* core,
                                                            BiasedGuard guard, Payload& payload,
                                                            const Waiter*& outcome,
                                                            TransferOutput... transfer_output) {
    ChanTransfer transfer;
    const ChanResult result = kDirection == ChanDirection::kSend
                                  ? core->TrySend<kIsWordChan>(payload, transfer)
                                  : core->TryRecv<kIsWordChan>(payload, transfer);
    if (result == ChanResult::kWouldBlock) {
      constexpr WaitRecords kRecords = kIsWordChan ? WaitRecords::kOffStack : WaitRecords::kOnStack;
      Sleeper& self = BeginWait<kOnGoroutine>(thread, GetWaitReason(kDirection), kRecords);
      Waiter& waiter = EnqueueWaiter(core->queue(kDirection), self);
      if constexpr (kDirection == ChanDirection::kSend || !kIsWordChan) waiter.value = payload;
      guard.Unlock();
      outcome = &waiter;
      return PrepareToPark<kOnGoroutine>(thread, self);
    }
    guard.Unlock();
    if (result == ChanResult::kClosed) outcome = &kClosedOutcome;
    ((transfer_output = transfer), ...);
    if (kIsWordChan && transfer.peer != nullptr) Wake<kOnGoroutine>(thread, transfer.peer->owner());
    return {};
  }
};

// If the operation would block, this returns `on_blocked(scope, guard)`, which must unlock `guard`.
template <class BlockedHandler>
WEFT_ALWAYS_INLINE ChanResult RunOperation(ChanCore& core, ChanDirection direction,
                                           Payload& payload, CallKind call_kind,
                                           BlockedHandler on_blocked) {
  ChanTransfer transfer;
  {
    RuntimeScope scope(call_kind);
    const BiasedGuard guard = core.lock.Lock(scope.thread().bias);
    const ChanResult result = core.Try(direction, payload, transfer);
    if (result == ChanResult::kWouldBlock) return on_blocked(scope, guard);
    const bool is_complete = result == ChanResult::kClosed || core.carries_words();
    guard.Unlock();
    if (is_complete) {
      if (transfer.peer != nullptr) Wake(scope.thread(), *transfer.peer->sleeper);
      return result;
    }
  }
  core.MoveObjects(direction, payload, transfer, call_kind);
  return ChanResult::kCompleted;
}

}  // namespace

void ReportSendOnClosed() { Fatal("send on closed channel"); }

absl::Status MakeClosedError(ChanDirection direction) {
  return direction == ChanDirection::kSend ? absl::FailedPreconditionError("send on closed channel")
                                           : absl::OutOfRangeError("receive from closed channel");
}

bool CloseChan(ChanCore* core) {
  if (core == nullptr) Fatal("close of nil channel");
  const RuntimeScope scope(CallKind::kKeepsThread);
  WakeList woken;
  const BiasedGuard guard = core->lock.Lock(scope.thread().bias);
  const bool was_open = core->Close(woken);
  UnlockAndWake(scope.thread(), guard, woken);
  return was_open;
}

std::size_t GetChanSize(ChanCore* core) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  if (core == nullptr) return 0;
  const BiasedLockHolder holder(core->lock, scope.thread().bias);
  return core->size();
}

PendingSwitch BeginSendWord(ThreadState& thread, ChanCore* core, Payload word,
                            const Waiter*& outcome) {
  return OperationWithoutContext<ChanDirection::kSend>::Begin(thread, core, word, outcome);
}

PendingSwitch BeginRecvWord(ThreadState& thread, ChanCore* core, Payload& word,
                            const Waiter*& outcome) {
  return OperationWithoutContext<ChanDirection::kRecv>::Begin(thread, core, word, outcome);
}

PendingSwitch BeginSendObject(ThreadState& thread, ChanCore* core, Payload source,
                              const Waiter*& outcome, ChanTransfer& transfer) {
  return OperationWithoutContext<ChanDirection::kSend, ChanTransfer&>::Begin(thread, core, source,
                                                                             outcome, transfer);
}

PendingSwitch BeginRecvObject(ThreadState& thread, ChanCore* core, Payload destination,
                              const Waiter*& outcome, ChanTransfer& transfer) {
  return OperationWithoutContext<ChanDirection::kRecv, ChanTransfer&>::Begin(
      thread, core, destination, outcome, transfer);
}

ChanResult TrySendOrRecv(ChanCore* core, ChanDirection direction, Payload& payload) {
  if (core == nullptr) {
    PollRequests(CallKind::kKeepsThread);
    return ChanResult::kWouldBlock;
  }
  return RunOperation(*core, direction, payload, CallKind::kKeepsThread,
                      [](RuntimeScope&, BiasedGuard guard) {
                        guard.Unlock();
                        return ChanResult::kWouldBlock;
                      });
}

ChanResult SendOrRecv(ChanCore* core, ChanDirection direction, Payload& payload,
                      ContextState* context, WaitRecords records) {
  if (context != nullptr && context->IsDone()) {
    PollRequests(CallKind::kMayWait);
    return ChanResult::kWouldBlock;
  }
  if (core == nullptr) {
    WaitForContextOrDeadline(context, GetNilWaitReason(direction), kNever);
    return ChanResult::kWouldBlock;
  }
  return RunOperation(
      *core, direction, payload, CallKind::kMayWait, [&](RuntimeScope& scope, BiasedGuard guard) {
        const WaitResult wait_result = WaitInQueue(scope, core->lock, guard, core->queue(direction),
                                                   {.reason = GetWaitReason(direction),
                                                    .context = context,
                                                    .value = payload,
                                                    .records = records});
        if (!wait_result.claimed()) return ChanResult::kWouldBlock;
        payload = wait_result.value;
        return static_cast<ChanResult>(wait_result.result);
      });
}

}  // namespace weft::internal
