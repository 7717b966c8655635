#include "weft/scheduler/extension/park.h"

#include <atomic>

#include "weft/base/clock.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/timer.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/core/thread_park.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/timer_entry.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {
namespace {

void WakeFromPlainThread(WakeList& sleepers) {
  const LevelMask levels = EnqueueWoken(nullptr, sleepers, WakeCause::kEvent);
  if (levels == 0) return;
  WakeProcessor();
  RequestPreemptionFor(GetMostUrgent(levels));
}

// For a waker or a sleeper that is a plain thread.
[[gnu::noinline]] void WakeAcrossThreads(Sleeper& sleeper) {
  sleeper.tsan_token.Release();
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  if (sleeper.is_thread) {
    WakePlainThread(sleeper);
    return;
  }
  WakeList sleepers;
  sleepers.PushBack(sleeper);
  WakeFromPlainThread(sleepers);
}

bool IsUnstartedGoroutine(const Sleeper& sleeper) {
  return !sleeper.is_thread && static_cast<const Goroutine&>(sleeper).status() == Status::kIdle;
}

}  // namespace

PendingSwitch PrepareToPark(ThreadState& thread) {
  Machine* machine = GetMachine(thread);
  if (machine == nullptr) [[unlikely]] {
    return ParkPlainThread(kNever);
  }
  return ParkGoroutine(thread, *machine, *machine->current());
}

PendingSwitch PrepareToParkUntil(ThreadState& thread, Nanos deadline) {
  const Machine* machine = GetMachine(thread);
  if (machine == nullptr) [[unlikely]] {
    return ParkPlainThread(deadline);
  }
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Goroutine& self = *machine->current();
  Processor& processor = *machine->processor;
  auto* timer = new (self.wait_timer()) WaitTimer(self);
  // If the queue is empty, this machine is about to wait for the timer itself.
  if (deadline != kNever && processor.timers.Add(thread.bias, *timer, deadline) &&
      !processor.queue.empty()) {
    WakePollerForTimer(deadline);
  }
  return PrepareToPark(thread);
}

WaitOutcome FinishTimedWait(ThreadState& thread, Sleeper& self) {
  if (!self.is_thread) StopTimer(thread, *static_cast<Goroutine&>(self).wait_timer());
  return self.outcome.load(std::memory_order_acquire);  // Pairs with TrySetOutcome.
}

void Wake(ThreadState& thread, Sleeper& sleeper) {
  const Machine* machine = GetMachine(thread);
  if (machine == nullptr || sleeper.is_thread) [[unlikely]] {
    return WakeAcrossThreads(sleeper);
  }
  WakeGoroutine(*machine, static_cast<Goroutine&>(sleeper));
}

void Wake(ThreadState& thread, WakeList& sleepers) {
  if (sleepers.empty()) return;
  if constexpr (kThreadSanitizer) {
    for (const Sleeper& sleeper : sleepers) sleeper.tsan_token.Release();
  }
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  if (sleepers.size() == 1 && !IsUnstartedGoroutine(*sleepers.front())) {
    return Wake(thread, *sleepers.PopFront());
  }
  const Machine* machine = GetMachine(thread);
  if (machine == nullptr) return WakeFromPlainThread(sleepers);
  if (EnqueueWoken(machine->processor, sleepers, WakeCause::kHandoff) != 0) WakeProcessor();
  OfferSimulatedSwitch();
}

void SleepFor(Nanos duration, WaitReason reason) {
  RuntimeScope scope(CallKind::kMayWait);
  if (duration <= 0) return;
  const Nanos deadline = DeadlineAfter(RuntimeNow(), duration);
  ParkUntil(scope, BeginWait(scope.thread(), reason, WaitRecords::kOffStack), deadline);
}

}  // namespace weft::internal
