#include "weft/scheduler/internal/core/thread_park.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/spin_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

// A plain thread's state for waiting.
struct ThreadSleeper : Sleeper {
  // Bits of `events`.
  static constexpr std::uint32_t kWoken = 1U << 0;
  static constexpr std::uint32_t kGoroutinesAbandoned = 1U << 1;
  static constexpr std::uint32_t kInFutexWait = 1U << 2;

  constexpr ThreadSleeper() { is_thread = true; }

  bool woken() const { return (events.load(std::memory_order_relaxed) & kWoken) != 0; }

  // The thread may exit as soon as it sees `event`; FutexWake uses only the address.
  void Notify(std::uint32_t event) {
    if ((events.fetch_or(event, std::memory_order_release) & kInFutexWait) != 0) FutexWake(&events);
  }

  // Returns whether kWoken was set before `deadline`, and leaves it set.
  bool WaitUntilWoken(Nanos deadline) {
    for (;;) {
      std::uint32_t observed = events.load(std::memory_order_acquire);  // Pairs with Notify.
      if ((observed & kWoken) != 0) return true;
      if ((observed & kGoroutinesAbandoned) != 0) {
        events.fetch_and(~kGoroutinesAbandoned, std::memory_order_acquire);
        if (abandonment_handler != nullptr) (*abandonment_handler)();
      } else if (deadline != kNever && MonotonicNow() >= deadline) {
        return false;
      } else if (events.compare_exchange_strong(observed, kInFutexWait,
                                                std::memory_order_relaxed)) {
        FutexWait(events, kInFutexWait, deadline);
      }
    }
  }

  Atomic<std::uint32_t> events{0};
  WaitReason reason{};
  ThreadBlocker* blocker = nullptr;  // Constant during a wait.
  const absl::FunctionRef<void()>* abandonment_handler = nullptr;
  IntrusiveListNode<ThreadSleeper> node{};  // In `threads_with_handlers`.
};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadSleeper this_thread;

namespace {

constinit SpinLock handlers_lock;
constinit IntrusiveList<ThreadSleeper, &ThreadSleeper::node> threads_with_handlers
    ABSL_GUARDED_BY(handlers_lock);

bool HasAbandonedGoroutines() {
  const Scheduler* scheduler = FindScheduler();
  return scheduler != nullptr && GetLiveScheduler() == nullptr &&
         scheduler->processors.CountGoroutines() != 0;
}

// A WaitGroup may count goroutines that will never end. That is a deadlock once the caller is the
// only thread. No event reports the exit of the last other thread, so this polls.
void DetectAbandonedWait() {
  for (ExponentialBackoff backoff(100 * kMillisecond, kNever); HasAbandonedGoroutines();) {
    if (this_thread.WaitUntilWoken(DeadlineAfter(MonotonicNow(), backoff.NextDelay()))) return;
    if (CountThreads() == 1 && !this_thread.woken()) return observer.on_abandoned_wait();
  }
}

}  // namespace

Sleeper& BeginPlainThreadWait(WaitReason reason) {
  this_thread.reason = reason;
  this_thread.outcome.store(kPending, std::memory_order_relaxed);
  return this_thread;
}

PendingSwitch ParkPlainThread(Nanos deadline) {
  CheckMayWait();
  if (this_thread.blocker != nullptr) this_thread.blocker->Block(std::exchange(deadline, 0));
  SpinUntil(std::min(MonotonicNow() + kThreadSpinTime, deadline),
            [] { return this_thread.woken(); });
  if (deadline == kNever && this_thread.reason == WaitReason::kWaitGroupWait) DetectAbandonedWait();
  // If a waker set the outcome before the timeout could, the thread must stay until it is woken.
  if (!this_thread.WaitUntilWoken(deadline) && !this_thread.TrySetOutcome(kTimedOut)) {
    this_thread.WaitUntilWoken(kNever);
  }
  this_thread.events.fetch_and(ThreadSleeper::kGoroutinesAbandoned, std::memory_order_relaxed);
  this_thread.tsan_token.Acquire();
  return {};
}

void WakePlainThread(Sleeper& sleeper) {
  if (GetCurrentSimulator() != nullptr) {
    Fatal(
        "a goroutine woke a thread outside the simulation, which would break the replay; make that "
        "thread a goroutine");
  }
  if (Machine* waker = GetMachine(CurrentThread())) waker->woke_plain_thread = true;
  auto& thread = static_cast<ThreadSleeper&>(sleeper);
  if (thread.blocker != nullptr) thread.blocker->Unblock();
  thread.Notify(ThreadSleeper::kWoken);
}

void SetThreadBlocker(ThreadBlocker* blocker) { this_thread.blocker = blocker; }

void ScopedAbandonmentHandler::Register() const {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  this_thread.abandonment_handler = &handler_;
  const SpinLockHolder holder(handlers_lock);
  threads_with_handlers.PushBack(this_thread);
}

void ScopedAbandonmentHandler::Unregister() {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  this_thread.abandonment_handler = nullptr;
  const SpinLockHolder holder(handlers_lock);
  threads_with_handlers.Remove(this_thread);
}

void NotifyGoroutinesAbandoned() {
  const SpinLockHolder holder(handlers_lock);
  for (ThreadSleeper& thread : threads_with_handlers) {
    thread.Notify(ThreadSleeper::kGoroutinesAbandoned);
  }
}

}  // namespace weft::internal
