#include "weft/scheduler/extension/hooks.h"

#include <atomic>

#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

constinit std::atomic<bool (*)()> periodic_task_will_spawn{nullptr};

void TraceGoroutinesOnThreads(StopTheWorldLock& lock, Nanos timeout) {
  if (!lock.runtime_alive()) return;
  for (Processor* processor : GetScheduler().processors.active())
    processor->switches.RequestCheck();

  const auto trace_machine = [&](const Machine& machine) {
    // A suspended machine can lose its processor unless sysmon is stopped too.
    const Processor* processor = lock.world_stopped() ? machine.processor : nullptr;
    Trace({.type = Event::kRun,
           .goroutine = machine.current(),
           .machine_id = machine.id,
           .processor_id = processor == nullptr ? TraceEvent::kNoId : processor->id});
    if (machine.in_blocking_call()) Trace({.type = Event::kCallBegin, .machine_id = machine.id});
  };
  lock.ForEachBusyMachine(timeout, trace_machine);
  if (const Machine* self = GetMachine(CurrentThread())) trace_machine(*self);
}

}  // namespace weft::internal
