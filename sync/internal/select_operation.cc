#include "weft/sync/internal/select_operation.h"

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/timer.h"

namespace weft::internal {

// The caller holds the channel's lock.
WEFT_ALWAYS_INLINE bool SelectOperation::TryChanCase(std::uint32_t index) {
  CaseRecord& record = records_[index];
  const ChanResult result = record.chan->Try(record.direction(), record.waiter.value, transfer_);
  if (result == ChanResult::kWouldBlock) return false;
  record.waiter.result = std::to_underlying(result);
  has_pending_move_ = result == ChanResult::kCompleted && !record.chan->carries_words();
  chosen_index_ = index;
  return true;
}

WEFT_ALWAYS_INLINE bool SelectOperation::TryNonChanCase(std::uint32_t index) {
  const CaseRecord& record = records_[index];
  const bool ready =
      (record.kind == CaseRecord::Kind::kTimeout && record.timeout <= 0) ||
      (record.kind == CaseRecord::Kind::kContextDone && record.context->IsDone()) ||
      (record.kind == CaseRecord::Kind::kFutureReady && record.completion->IsDoneInRuntime());
  if (ready) chosen_index_ = index;
  return ready;
}

WEFT_ALWAYS_INLINE void SelectOperation::WakePeer(ThreadState& thread) const {
  if (transfer_.peer != nullptr && !has_pending_move_) Wake(thread, *transfer_.peer->sleeper);
}

WEFT_ALWAYS_INLINE bool SelectOperation::TryCase(ThreadState& thread, std::uint32_t index) {
  if (!records_[index].is_chan_case()) return TryNonChanCase(index);
  const BiasedGuard guard = records_[index].chan->lock.Lock(thread.bias);
  const bool ready = TryChanCase(index);
  guard.Unlock();
  if (ready) WakePeer(thread);
  return ready;
}

PendingSwitch SelectOperation::Begin(ThreadState& thread) {
  const std::uint32_t first = case_count_ == 0 ? 0 : GetRandom(thread).Uniform(case_count_);
  if (case_count_ != 0 && TryCase(thread, first)) return {};
  return TryRemainingCases(thread, first);
}

// The order is a Fisher-Yates shuffle that stops at the first ready case.
[[gnu::noinline]] PendingSwitch SelectOperation::TryRemainingCases(ThreadState& thread,
                                                                   std::uint32_t first) {
  const std::uint32_t case_count = case_count_;
  std::uint32_t* const poll_order = poll_order_;
  Random& random = GetRandom(thread);
  for (std::uint32_t i = 0; i < case_count; ++i) {
    poll_order[i] = i == 0 ? first : (i == first ? 0 : i);
  }
  for (std::uint32_t tried_count = 1; tried_count < case_count; ++tried_count) {
    const std::uint32_t remaining_count = case_count - tried_count;
    const std::uint32_t random_position =
        remaining_count == 1 ? tried_count : tried_count + random.Uniform(remaining_count);
    const std::uint32_t index = std::exchange(poll_order[random_position], poll_order[tried_count]);
    poll_order[tried_count] = index;
    if (TryCase(thread, index)) return {};
  }
  return BeginSlow(thread);
}

void SelectOperation::LockAll(ThreadState& thread) {
  std::uint32_t* const first = lock_order();
  std::uint32_t* last = first;
  for (std::uint32_t index = 0; index < case_count_; ++index) {
    if (records_[index].is_chan_case()) *last++ = index;
  }
  if (last - first > 1) {
    const auto get_chan = [this](std::uint32_t index) { return records_[index].chan; };
    std::ranges::sort(first, last, {}, get_chan);
    last = std::ranges::unique(first, last, {}, get_chan).begin();
  }
  lock_count_ = static_cast<std::uint32_t>(last - first);
  for (const std::uint32_t* next = first; next != last; ++next) {
    CaseRecord& record = records_[*next];
    auto& lock = record.chan->lock;
    new (&record.guard_storage.guard)
        BiasedGuard(next == first ? lock.Lock(thread.bias) : lock.LockNested(thread.bias));
  }
}

void SelectOperation::UnlockAll() const {
  for (const std::uint32_t index : std::span(lock_order(), lock_count_)) {
    records_[index].guard_storage.guard.Unlock();
  }
}

PendingSwitch SelectOperation::BeginSlow(ThreadState& thread) {
  std::uint32_t default_index = case_count_;
  std::uint32_t chan_case_count = 0;
  for (std::uint32_t index = 0; index < case_count_; ++index) {
    if (records_[index].kind == CaseRecord::Kind::kOtherwise) default_index = index;
    if (records_[index].is_chan_case()) ++chan_case_count;
  }
  // With a default case and one channel, the first pass has already shown that it is not ready.
  if (default_index == case_count_ || chan_case_count > 1) {
    LockAll(thread);
    for (const std::uint32_t index : std::span(poll_order_, case_count_)) {
      if (records_[index].is_chan_case() && TryChanCase(index)) {
        UnlockAll();
        WakePeer(thread);
        return {};
      }
    }
    if (default_index == case_count_) return EnqueueAndPark(thread);
    UnlockAll();
  }

  // A context or a future stays ready, so one that is not ready now was not ready while the
  // channels were locked.
  chosen_index_ = default_index;
  for (const std::uint32_t index : std::span(poll_order_, case_count_)) {
    if (TryNonChanCase(index)) break;
  }
  return {};
}

// The caller holds the locks of all the channels.
PendingSwitch SelectOperation::EnqueueAndPark(ThreadState& thread) {
  Sleeper& self =
      BeginWait(thread, case_count_ == 0 ? WaitReason::kSelectNoCases : WaitReason::kSelect,
                WaitRecords::kOnStack);
  // The sleeper's own waiter is in no queue. The leak detector finds the cases through it.
  self.waiter.slot = records_;
  self.waiter.index = case_count_;
  sleeper_ = &self;
  parked_ = true;
  // The random order also makes the choice between two cases on one channel uniform.
  const std::span poll_order(poll_order_, case_count_);
  for (const std::uint32_t index : poll_order) {
    CaseRecord& record = records_[index];
    if (record.is_chan_case()) {
      EnqueueWaiter(record.chan->queue(record.direction()), self, record.waiter, index);
    }
  }
  UnlockAll();

  Nanos earliest_deadline = kNever;
  Nanos now = 0;
  for (const std::uint32_t index : poll_order) {
    CaseRecord& record = records_[index];
    Nanos deadline = kNever;
    if (record.kind == CaseRecord::Kind::kTimeout) {
      if (now == 0) now = RuntimeNow();
      deadline = DeadlineAfter(now, record.timeout);
    } else if (record.kind == CaseRecord::Kind::kContextDone) {
      deadline = record.context->deadline();
      if (!record.context->AddWaiter(thread, self, record.waiter, index) &&
          self.TrySetOutcome(index)) {
        parked_ = false;
      }
    } else if (record.kind == CaseRecord::Kind::kFutureReady) {
      if (!record.completion->AddWaiter(self, record.waiter, index) && self.TrySetOutcome(index)) {
        parked_ = false;
      }
    }
    if (deadline < earliest_deadline) {
      earliest_deadline = deadline;
      chosen_index_ = index;
    }
  }
  if (parked_) return PrepareToParkUntil(thread, earliest_deadline);
  CancelWait(self);
  return {};
}

void SelectOperation::FinishWait(ThreadState& thread) {
  const WaitOutcome outcome = parked_ ? FinishTimedWait(thread, *sleeper_)
                                      : sleeper_->outcome.load(std::memory_order_relaxed);
  if (outcome != kTimedOut) chosen_index_ = outcome;
  for (std::uint32_t index = 0; index < case_count_; ++index) {
    CaseRecord& record = records_[index];
    if (index == outcome) continue;  // The waker that claimed this waiter removed it.
    if (record.is_chan_case()) {
      const BiasedLockHolder holder(record.chan->lock, thread.bias);
      record.chan->queue(record.direction()).Remove(record.waiter);
    } else if (record.kind == CaseRecord::Kind::kContextDone) {
      record.context->RemoveWaiter(thread, record.waiter);
    } else if (record.kind == CaseRecord::Kind::kFutureReady) {
      record.completion->RemoveWaiter(record.waiter);
    }
  }
}

}  // namespace weft::internal
