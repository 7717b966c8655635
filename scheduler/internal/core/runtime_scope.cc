#include "weft/scheduler/internal/core/runtime_scope.h"

#include <optional>

#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/dispatch.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

void ServeRequests(CallKind call) {
  ThreadState& thread = CurrentThread();
  if (thread.FinishEntry() == 0) return;
  const ScopedTsanIgnoreSync tsan_ignore_sync;
  CheckNotForkedChild(thread);
  Machine* machine = GetMachine(thread);
  if (machine == nullptr) return;
  for (;;) {
    StopIfRequested(*machine);
    if (Simulator* simulator = GetCurrentSimulator()) return simulator->OnSwitchPoint();
    if (!machine->lease.Confirm()) {
      if (!ReacquireProcessorOrEnqueue(*machine)) WaitForProcessor(*machine);
      continue;
    }
    const Processor& processor = *machine->processor;
    const std::optional<PreemptReason> reason =
        processor.preempt_request.Receive(thread, processor.switches.count());
    if (!reason) return;
    if (call == CallKind::kMayWait && !MustKeepThread(*machine) &&
        !GetScheduler().is_shutting_down()) {
      return YieldOnRequest(*machine, *reason);
    }
    YieldProcessor(*machine, *reason);
  }
}

}  // namespace weft::internal
