// The state is plain data under a BiasedLock. A mutex that one processor keeps using therefore
// costs no read-modify-write, and that lock's backoff lets contending processors work in bursts.
//
// In normal mode, Release frees the mutex and wakes the first waiter. That waiter competes with new
// callers, and returns to the front of the queue if it loses. New callers are already running and
// usually win, which makes a contended mutex fast; a handoff on every unlock would cost a context
// switch each time. Only one waiter is woken at a time, so until it retries Release wakes no other.
//
// A waiter that loses after kStarvationThreshold sets `starving_`. Release then hands the mutex off
// to the waiter that it wakes. Starvation mode ends when the queue is empty, or when the mutex goes
// to a waiter that has waited for less than the threshold.

#include "weft/sync/mutex.h"

#include <algorithm>
#include <optional>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/priority.h"
#include "weft/sync/internal/cancellable_wait.h"
#include "weft/sync/internal/stale_waiters.h"

namespace weft {

using internal::BiasedGuard;
using internal::CallKind;
using internal::RuntimeScope;

namespace {

// This is Go's value: long enough that handoffs are rare, and short enough to bound tail latency.
constexpr Nanos kStarvationThreshold = kMillisecond;
// The rounds total a few microseconds, about the cost of putting a thread to sleep and waking it.
constexpr int kSpinRounds = 5;

}  // namespace

absl::Status Mutex::lock(const Context& context) {
  if (!context.done() && Lock(internal::GetContextState(context))) {
    return absl::OkStatus();
  }
  return context.status();
}

void Mutex::AssertHeld() const {
  if (holder() <= kFree) internal::Fatal("Mutex::AssertHeld: the mutex is not locked");
}

bool Mutex::try_lock() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const internal::BiasedLockHolder lock_holder(lock_, scope.thread().bias);
  if (holder() == kHandedOff) ClearAbandonedWaiter();
  return AcquireIfFree(scope.thread());
}

bool Mutex::Lock(internal::ContextState* context) {
  RuntimeScope scope(CallKind::kMayWait);
  {
    const internal::BiasedLockHolder lock_holder(lock_, scope.thread().bias);
    if (AcquireIfFree(scope.thread())) return true;
  }
  return LockSlow(scope, context);
}

void Mutex::Unlock() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  Release(scope.thread());
}

[[gnu::noinline]] bool Mutex::LockSlow(RuntimeScope& scope, internal::ContextState* context) {
  internal::MarkStackShared(this);  // A goroutine dump reads `holder_`.
  // If the woken waiter is abandoned before it retries, no later unlock wakes the next waiter.
  const auto replace_abandoned_waiter = [&] {
    const BiasedGuard guard = lock_.Lock(scope.thread().bias);
    ClearAbandonedWaiter();
    holder() == kFree ? ReleaseAndWakeNext(scope.thread(), guard) : guard.Unlock();
  };
  const internal::ScopedAbandonmentHandler handler(scope.thread(), replace_abandoned_waiter);
  const auto get_blocker = [this] { return GetBlocker(); };
  std::optional<internal::ScopedPriorityDonation> donation;
  Nanos starvation_time = kNever;
  for (bool was_woken = false;; was_woken = true) {
    SpinWhileHeld(scope.thread());
    const Nanos now = internal::RuntimeNow();
    if (!was_woken) starvation_time = now + kStarvationThreshold;
    const bool is_starved = now >= starvation_time;

    const BiasedGuard guard = lock_.Lock(scope.thread().bias);
    if (was_woken) SetWokenWaiter(nullptr);
    ClearAbandonedWaiter();
    const std::int64_t current_holder = holder();
    if (current_holder == kFree || (was_woken && current_holder == kHandedOff)) {
      if (!is_starved || waiters_.empty()) starving_ = false;
      SetHolder(scope.thread());
      guard.Unlock();
      return true;
    }
    if (is_starved) starving_ = true;
    const internal::Goroutine* const self = internal::GetGoroutine(scope.thread());
    if (self != nullptr && RecordWaiterLevel(*self) && !donation)
      donation.emplace(*self, get_blocker);
    const internal::WaitResult wait_result = WaitInQueue(
        scope, lock_, guard, waiters_,
        {.reason = internal::WaitReason::kMutexLock,
         .context = context,
         .value = reinterpret_cast<std::uintptr_t>(this),
         .push_front = was_woken,
         .records = donation ? internal::WaitRecords::kOnStack : internal::WaitRecords::kOffStack});
    if (!wait_result.claimed()) return false;
  }
}

// It stops at kHandedOff too, because a spinning caller cannot acquire the mutex in that state.
void Mutex::SpinWhileHeld(ThreadState& thread) const {
  internal::Backoff backoff;
  for (int round = 0; round < kSpinRounds && holder() > kFree && internal::ShouldSpin(thread);
       ++round) {
    backoff.Pause();
  }
}

const internal::Goroutine* Mutex::GetBlocker() const {
  const internal::Goroutine* const woken = woken_goroutine_.load(std::memory_order_relaxed);
  // Goroutine records are never unmapped.
  const internal::Goroutine* const last_holder = holder_goroutine_.load(std::memory_order_relaxed);
  if (last_holder == nullptr || holder() <= kFree || holder() == kPlainThread) return woken;
  return woken != nullptr && woken->level() > last_holder->level() ? woken : last_holder;
}

void Mutex::SetWokenWaiter(const internal::Sleeper* sleeper) {
  woken_waiter_ = sleeper;
  const bool is_goroutine = sleeper != nullptr && !sleeper->is_thread;
  woken_goroutine_.store(is_goroutine ? static_cast<const internal::Goroutine*>(sleeper) : nullptr,
                         std::memory_order_relaxed);
}

bool Mutex::RecordWaiterLevel(const internal::Goroutine& self) {
  const internal::Level level_ahead = waiters_.empty() ? 0 : least_urgent_waiter_level_;
  least_urgent_waiter_level_ = std::max(level_ahead, self.level());
  const internal::Goroutine* const blocker = GetBlocker();
  return ShouldDonatePriority(
      self, blocker == nullptr ? level_ahead : std::max(level_ahead, blocker->level()));
}

void Mutex::ClearAbandonedWaiter() {
  if (!IsAbandoned(woken_waiter_)) return;
  SetWokenWaiter(nullptr);
  starving_ = false;
  if (holder() == kHandedOff) holder_.store(kFree, std::memory_order_relaxed);
}

void Mutex::Release(ThreadState& thread) {
  const BiasedGuard guard = lock_.Lock(thread.bias);
  if (holder() <= kFree) [[unlikely]] {
    guard.Unlock();
    internal::Fatal("unlock of an unlocked Mutex");
  }
  ReleaseAndWakeNext(thread, guard);
}

void Mutex::ReleaseAndWakeNext(ThreadState& thread, BiasedGuard guard) {
  const internal::Waiter* next = woken_waiter_ == nullptr ? waiters_.ClaimFirst() : nullptr;
  if (next != nullptr) SetWokenWaiter(next->sleeper);
  const bool hands_off = starving_ && next != nullptr;
  holder_.store(hands_off ? kHandedOff : kFree, std::memory_order_relaxed);
  guard.Unlock();
  if (next != nullptr) Wake(thread, *next->sleeper);
}

std::uint64_t internal::GetAwaitedMutexHolderId(const Goroutine& waiter) {
  if (waiter.status() != Status::kWaiting ||
      waiter.wait_reason.load(std::memory_order_relaxed) != WaitReason::kMutexLock) {
    return 0;
  }
  const std::int64_t holder = reinterpret_cast<const Mutex*>(waiter.waiter.value)->holder();
  return holder <= Mutex::kFree || holder == Mutex::kPlainThread ? 0 : holder;
}

}  // namespace weft
