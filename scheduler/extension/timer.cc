#include "weft/scheduler/extension/timer.h"

#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/timer_entry.h"
#include "weft/scheduler/internal/timer/timer_heap.h"

namespace weft::internal {

bool StartTimer(ThreadState& thread, TimerEntry& timer, Nanos expiry_time) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  Processor* processor = nullptr;
  if (const Machine* machine = GetMachine(thread)) {
    processor = machine->processor;
  } else if (const Scheduler* scheduler = GetLiveScheduler()) {
    CheckNotOutsideSimulation("started a timer");
    processor = &scheduler->processors.first();
  } else {
    return false;
  }
  if (processor->timers.Add(thread.bias, timer, expiry_time)) WakePollerForTimer(expiry_time);
  return true;
}

bool StopTimer(ThreadState& thread, TimerEntry& timer) {
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  return TimerHeap::Remove(thread.bias, timer);
}

}  // namespace weft::internal
