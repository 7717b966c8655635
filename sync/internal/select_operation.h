// One type-erased call of Select, like Go's selectgo.
//
// It first tries the cases one at a time in a random order. That makes the choice among ready cases
// uniform, and lets each lock be acquired through its bias. If no case was ready, it locks all the
// channels in address order and tries again. Only that shows that no case is ready at a single
// instant, which it must know before it takes the default case, or enqueues a waiter for each case
// and parks. The first waker to claim one of those waiters completes that case, and the sleeper
// then removes the other waiters.

#ifndef WEFT_SYNC_INTERNAL_SELECT_OPERATION_H_
#define WEFT_SYNC_INTERNAL_SELECT_OPERATION_H_

#include <cstdint>
#include <utility>

#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/chan_core.h"
#include "weft/sync/internal/completion.h"
#include "weft/sync/internal/context_state.h"

namespace weft::internal {

// The type-erased state of one case, like Go's scase.
struct CaseRecord {
  enum class Kind : std::uint8_t {
    kSend,
    kRecv,
    kTimeout,
    kContextDone,
    kFutureReady,
    kOtherwise,
    kNever
  };

  void SetChan(Kind case_kind, ChanCore* core, Payload payload) {
    kind = core == nullptr ? Kind::kNever : case_kind;
    chan = core;
    waiter.value = payload;
  }

  bool is_chan_case() const { return kind <= Kind::kRecv; }
  ChanDirection direction() const {
    return kind == Kind::kSend ? ChanDirection::kSend : ChanDirection::kRecv;
  }
  // This is valid once the case has been chosen.
  bool found_closed() const { return waiter.result == std::to_underlying(ChanResult::kClosed); }

  Kind kind;
  union {
    ChanCore* chan;
    ContextState* context;
    Completion* completion;
    Nanos timeout;
  };
  Waiter waiter;  // Its `value` is the payload, both before and after the operation.
  // The guard stays uninitialized until LockAll, which few operations reach.
  union GuardStorage {
    GuardStorage() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted
    BiasedGuard guard;
  } guard_storage;
};

class SelectOperation {
 public:
  // `scratch` must have 2 * `case_count` elements.
  SelectOperation(CaseRecord* records, std::uint32_t case_count, std::uint32_t* scratch)
      : records_(records), case_count_(case_count), poll_order_(scratch) {}

  // Completes one case and returns its index. Call it outside the runtime.
  WEFT_ALWAYS_INLINE std::uint32_t Run(CallKind call_kind) {
    {
      RuntimeScope scope(call_kind);
      scope.Switch(Begin(scope.thread()));
      if (sleeper_ != nullptr) FinishWait(scope.thread());
    }
    if (has_pending_move_) {
      const CaseRecord& record = records_[chosen_index_];
      record.chan->MoveObjects(record.direction(), record.waiter.value, transfer_, call_kind);
    }
    return chosen_index_;
  }

 private:
  PendingSwitch Begin(ThreadState& thread);
  PendingSwitch TryRemainingCases(ThreadState& thread, std::uint32_t first);
  PendingSwitch BeginSlow(ThreadState& thread);
  void FinishWait(ThreadState& thread);

  bool TryCase(ThreadState& thread, std::uint32_t index);
  bool TryChanCase(std::uint32_t index);
  bool TryNonChanCase(std::uint32_t index);
  void WakePeer(ThreadState& thread) const;
  std::uint32_t* lock_order() const { return poll_order_ + case_count_; }
  void LockAll(ThreadState& thread);
  void UnlockAll() const;
  PendingSwitch EnqueueAndPark(ThreadState& thread);

  CaseRecord* const records_;
  const std::uint32_t case_count_;
  std::uint32_t* const poll_order_;  // Case indices. lock_order() follows it in memory.
  std::uint32_t lock_count_;         // The length of lock_order().
  std::uint32_t chosen_index_;       // During a wait, the case with the earliest deadline.
  Sleeper* sleeper_ = nullptr;       // Set once waiters have been enqueued.
  bool parked_;
  bool has_pending_move_ = false;
  ChanTransfer transfer_;
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_SELECT_OPERATION_H_
