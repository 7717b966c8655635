// Making goroutines runnable. Other packages use extension/park.h.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_WAKE_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_WAKE_H_

#include <cstdint>

#include "weft/base/platform.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

// The slow paths of WakeGoroutine.
void WakeGoroutineSlow(const Machine& machine, Goroutine& goroutine);
void PushNextUnbiased(Processor& processor, Goroutine& goroutine);

// Go's ready. Makes `goroutine` runnable on the processor of `machine`, the caller's own. It runs
// next if it has the current level.
WEFT_ALWAYS_INLINE void WakeGoroutine(const Machine& machine, Goroutine& goroutine) {
  goroutine.tsan_token.Release();
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Processor& processor = *machine.processor;
  goroutine.SetStatus(Status::kRunnable);
  if (processor.wake_sampler.CountWake() || goroutine.wake_idle_score != 0 ||
      !processor.queue.IsOnFastPath(goroutine) || IsTracing()) [[unlikely]] {
    WakeGoroutineSlow(machine, goroutine);
  } else if (!processor.queue.PushNextIfBiased(processor.bias, goroutine)) [[unlikely]] {
    PushNextUnbiased(processor, goroutine);
  }
}

// Decides the class of the goroutines that EnqueueWoken enqueues.
enum class WakeCause : std::uint8_t {
  kSpawn,         // They are new, and have their class.
  kHandoff,       // The calling goroutine has woken them.
  kEvent,         // A timer, a descriptor or a plain thread has woken them.
  kDelayedEvent,  // The same, and a goroutine that runs for long occupies their processor.
};

// Wakes or starts `sleepers` on `processor`, which the caller holds, or through the global queue if
// `processor` is null. The caller decides whether to call WakeProcessor. Returns the levels of the
// goroutines, or 0 if the sleepers were all plain threads or the runtime has ended.
LevelMask EnqueueWoken(Processor* processor, WakeList& sleepers, WakeCause cause);

// Enqueues a runnable goroutine on `processor`, which the caller holds: as runnext if it has the
// current level, and otherwise at the back of its own.
void EnqueueNext(Processor& processor, Goroutine& goroutine);

// Enqueues on `processor`, which the caller holds, the goroutines that have parked there for
// IoSource::FlushDeferred. With `is_holder` false any thread may call it, and they go to the global
// queue.
void FlushDeferredIo(Processor& processor, bool is_holder);

// Records how long a dequeued goroutine with kWakeSampled or kLatencySampled was runnable.
void FinishWakeSample(const Processor& processor, Goroutine& goroutine);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_WAKE_H_
