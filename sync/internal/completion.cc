#include "weft/sync/internal/completion.h"

#include <atomic>

#include "absl/status/status.h"
#include "weft/base/biased_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/join.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {

// The lock is taken only a few times, so it is never worth a bias.

void Completion::Wait() {
  RuntimeScope scope(CallKind::kMayWait);
  if (CallChildren(scope, this, /*max_count=*/1) == 0) {
    scope.Switch(PrepareToWait(scope.thread()));
  } else {
    MarkDoneAndWake(scope.thread());
  }
}

absl::Status Completion::Wait(const Context& context) {
  {
    RuntimeScope scope(CallKind::kMayWait);
    const BiasedGuard guard = lock_.Lock(nullptr);
    if (is_done_) {
      guard.Unlock();
      return absl::OkStatus();
    }
    had_waiters_.store(true, std::memory_order_relaxed);
    const WaitOptions options = {.reason = WaitReason::kWaitGroupWait,
                                 .context = GetContextState(context)};
    if (WaitInQueue(scope, lock_, guard, waiters_, options).claimed()) return absl::OkStatus();
  }
  return context.status();
}

bool Completion::IsDone() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  return IsDoneInRuntime();
}

bool Completion::IsDoneInRuntime() {
  const BiasedLockHolder holder(lock_, nullptr);
  return is_done_;
}

bool Completion::AddWaiter(Sleeper& sleeper, Waiter& waiter, WaitOutcome index) {
  const BiasedLockHolder holder(lock_, nullptr);
  waiter.node = {};  // RemoveWaiter may follow even if it is not enqueued.
  if (is_done_) return false;
  had_waiters_.store(true, std::memory_order_relaxed);
  EnqueueWaiter(waiters_, sleeper, waiter, index);
  return true;
}

void Completion::RemoveWaiter(Waiter& waiter) {
  const BiasedLockHolder holder(lock_, nullptr);
  waiters_.Remove(waiter);
}

void Completion::SignalSlow() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  MarkDoneAndWake(scope.thread());
}

void Completion::MarkDoneAndWake(ThreadState& thread) {
  const BiasedGuard guard = lock_.Lock(nullptr);
  is_done_ = true;
  WakeList woken;
  waiters_.ClaimAll(0, woken);
  UnlockAndWake(thread, guard, woken);
}

PendingSwitch Completion::PrepareToWait(ThreadState& thread) {
  {
    const BiasedLockHolder holder(lock_, nullptr);
    if (is_done_) return {};
    had_waiters_.store(true, std::memory_order_relaxed);
    EnqueueWaiter(waiters_, BeginWait(thread, WaitReason::kWaitGroupWait, WaitRecords::kOffStack));
  }
  return PrepareToPark(thread);
}

}  // namespace weft::internal
