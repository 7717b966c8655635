// The counter is the difference of two totals that only increase: the added count and the done
// count.
//
// The cache line of a single counter would move between the processor that starts goroutines and
// those that finish them, and each side would need a read-modify-write. With two totals, Add needs
// no lock. On the thread that created the group, which makes nearly all calls of Add, it is a plain
// store. Done reads the added count only when the done count reaches the value that it last read;
// until then the counter can be neither zero nor negative.
//
// The added count is read with relaxed ordering. That suffices, because every Add that a Done or
// Wait must count happens before it, and an Add that races with it can be ordered after it.

#include "weft/sync/wait_group.h"

#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft {

using internal::BiasedGuard;
using internal::BiasedLockHolder;
using internal::CallKind;
using internal::RuntimeScope;
using internal::WaitReason;

WEFT_ALWAYS_INLINE bool WaitGroup::SubtractAndUnlock(ThreadState& thread, BiasedGuard guard,
                                                     std::int64_t count) {
  const std::int64_t done_count = done_count_.load(std::memory_order_relaxed) + count;
  done_count_.store(done_count, std::memory_order_release);  // Pairs with IsZero.
  if (done_count >= cached_added_count_) cached_added_count_ = GetAddedCount();
  if (done_count < cached_added_count_) {
    guard.Unlock();
    return false;
  }
  if (done_count > cached_added_count_) [[unlikely]] {
    guard.Unlock();
    internal::Fatal("negative WaitGroup counter: the calls of Done exceed the total given to Add");
  }

  if (!waiters_.empty()) return UnlockAndWakeAll(thread, guard);
  guard.Unlock();
  return true;
}

// It is a tail call, so its callers save no registers for it.
[[gnu::noinline]] bool WaitGroup::UnlockAndWakeAll(ThreadState& thread, BiasedGuard guard) {
  internal::WakeList woken;
  waiters_.ClaimAll(0, woken);
  UnlockAndWake(thread, guard, woken);
  return true;
}

void WaitGroup::Subtract(std::int64_t count) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  SubtractAndUnlock(scope.thread(), lock_.Lock(scope.thread().bias), count);
}

bool WaitGroup::SubtractCalled(ThreadState& thread, std::int64_t count) {
  // This is often the lock's only acquisition, and one without an owner is the fastest first one.
  return SubtractAndUnlock(
      thread, lock_.Lock(lock_.IsUnbiasedAndUnlocked() ? nullptr : thread.bias), count);
}

internal::PendingSwitch WaitGroup::PrepareToWait(ThreadState& thread) {
  if (IsQuiescent()) return {};
  {
    const BiasedLockHolder holder(lock_, thread.bias);
    if (IsZero()) return {};
    EnqueueWaiter(waiters_,
                  BeginWait(thread, WaitReason::kWaitGroupWait, internal::WaitRecords::kOffStack));
  }
  return internal::PrepareToPark(thread);
}

void WaitGroup::WaitInDestructor() {
  // A static group is destroyed after weft::Main has stopped its goroutines.
  if (!internal::IsProcessExiting()) Wait();
}

absl::Status WaitGroup::Wait(const Context& context) {
  {
    RuntimeScope scope(CallKind::kMayWait);
    const BiasedGuard guard = lock_.Lock(scope.thread().bias);
    if (IsZero()) {
      guard.Unlock();
      return absl::OkStatus();
    }
    const internal::WaitOptions options = {.reason = WaitReason::kWaitGroupWait,
                                           .context = internal::GetContextState(context)};
    if (WaitInQueue(scope, lock_, guard, waiters_, options).claimed()) return absl::OkStatus();
  }
  return context.status();
}

bool WaitGroup::TryWait() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const BiasedLockHolder holder(lock_, scope.thread().bias);
  return IsZero();
}

}  // namespace weft
