// The one way to wait, for goroutines and plain threads alike. Call everything here inside a
// RuntimeScope.
//
//   sleeper                                     waker
//   lock the queue; see that it must wait       lock the queue
//   BeginWait; EnqueueWaiter                    ClaimFirst; fill in the waiter
//   unlock                                      unlock
//   Park, or ParkUntil                          Wake
//   if contested, Remove the other waiters
//
// The wake-up may come before the sleeper has parked. A goroutine is then enqueued while it is
// still switching out, and the machine that dequeues it waits for its context to be saved. So no
// work remains after a switch, and the waker never touches the queue's owner after unlocking it.
//
// A wait that has a deadline or several waiters is *contested*: one compare-and-swap on the
// sleeper's outcome selects the waker. Otherwise removing the waiter from its queue is enough.

#ifndef WEFT_SCHEDULER_EXTENSION_PARK_H_
#define WEFT_SCHEDULER_EXTENSION_PARK_H_

#include <atomic>

#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"       // IWYU pragma: export
#include "weft/scheduler/internal/core/dispatch.h"  // IWYU pragma: export
#include "weft/scheduler/internal/core/run_time.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/core/thread_park.h"  // IWYU pragma: export
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"  // IWYU pragma: export
#include "weft/scheduler/internal/task/waiter.h"  // IWYU pragma: export

namespace weft::internal {

// Whether a waiter or a value slot is on the sleeper's stack, where a waker would access it.
enum class WaitRecords : bool { kOnStack, kOffStack };

// The templates below take `kOnGoroutine = true` from a caller that knows that it is a goroutine.
// They are then inline, and make no call in the common case.

// BeginWait for `self`, the goroutine on `machine`.
WEFT_ALWAYS_INLINE void BeginGoroutineWait(const Machine& machine, Goroutine& self,
                                           WaitReason reason, WaitRecords records) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  ReportRunTime(machine);
  self.outcome.store(kPending, std::memory_order_relaxed);
  self.wait_stamp.store(0, std::memory_order_relaxed);
  self.wait_reason.store(reason, std::memory_order_relaxed);
  self.waits_off_stack.store(records == WaitRecords::kOffStack, std::memory_order_relaxed);
  self.SetStatus(Status::kWaiting);
}

// From here until Park or CancelWait, the caller must stay inside the runtime.
template <bool kOnGoroutine = false>
WEFT_ALWAYS_INLINE Sleeper& BeginWait(ThreadState& thread, WaitReason reason, WaitRecords records) {
  if (!kOnGoroutine && IsPlainThread(thread)) [[unlikely]] {
    return BeginPlainThreadWait(reason);
  }
  const Machine& machine = *GetMachine(thread);
  Goroutine& self = *machine.current();
  BeginGoroutineWait(machine, self, reason, records);
  return self;
}

// Enqueues the sleeper's own waiter, for a wait that nothing else can end.
WEFT_ALWAYS_INLINE Waiter& EnqueueWaiter(WaitQueue& queue, Sleeper& self) {
  self.waiter.sleeper = &self;
  self.waiter.contested = false;
  queue.PushBack(self.waiter);
  return self.waiter;
}

// Enqueues one waiter of a contested wait. If it is claimed, the outcome is `index`.
WEFT_ALWAYS_INLINE void EnqueueWaiter(WaitQueue& queue, Sleeper& self, Waiter& waiter,
                                      WaitOutcome index) {
  waiter.sleeper = &self;
  waiter.contested = true;
  waiter.index = index;
  queue.PushBack(waiter);
}

// Ends a wait that no waker can claim: nothing was enqueued, or the caller has set the outcome.
inline void CancelWait(Sleeper& self) {
  if (!self.is_thread) static_cast<Goroutine&>(self).SetStatus(Status::kRunning);
}

// Chooses what runs while the caller waits; pass the result to RuntimeScope::Switch. A plain thread
// blocks inside this call. The caller must hold no lock.
PendingSwitch PrepareToPark(ThreadState& thread);

// The same, inline for a goroutine. `self` is the result of BeginWait.
template <bool kOnGoroutine>
WEFT_ALWAYS_INLINE PendingSwitch PrepareToPark(ThreadState& thread, Sleeper& self) {
  if constexpr (!kOnGoroutine) return PrepareToPark(thread);
  return ParkGoroutine(thread, *GetMachine(thread), static_cast<Goroutine&>(self));
}

// The same for a contested wait that ends as kTimedOut at `deadline`, which may be kNever. Call
// FinishTimedWait after the switch.
PendingSwitch PrepareToParkUntil(ThreadState& thread, Nanos deadline);
WaitOutcome FinishTimedWait(ThreadState& thread, Sleeper& self);

WEFT_ALWAYS_INLINE void Park(RuntimeScope& scope) { scope.Switch(PrepareToPark(scope.thread())); }

WEFT_ALWAYS_INLINE WaitOutcome ParkUntil(RuntimeScope& scope, Sleeper& self, Nanos deadline) {
  scope.Switch(PrepareToParkUntil(scope.thread(), deadline));
  return FinishTimedWait(scope.thread(), self);
}

// Wakes a claimed sleeper, which runs next on the caller's processor. The caller must hold no lock.
void Wake(ThreadState& thread, Sleeper& sleeper);

// The same, inline if one goroutine wakes another.
template <bool kOnGoroutine>
WEFT_ALWAYS_INLINE void Wake(ThreadState& thread, Sleeper& sleeper) {
  if (!kOnGoroutine || sleeper.is_thread) [[unlikely]] {
    return Wake(thread, sleeper);
  }
  WakeGoroutine(*GetMachine(thread), static_cast<Goroutine&>(sleeper));
}

// Wakes every sleeper and empties the list. Idle processors take a share of a long list.
void Wake(ThreadState& thread, WakeList& sleepers);

// weft::Sleep with the reason that a dump shows. Call it outside the runtime.
void SleepFor(Nanos duration, WaitReason reason);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_PARK_H_
