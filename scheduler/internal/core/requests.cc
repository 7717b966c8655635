#include "weft/scheduler/internal/core/requests.h"

#include <atomic>
#include <optional>

#include "weft/base/fatal.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/coordinator.h"
#include "weft/preempt/preempter.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool thread_holds_stop_lock = false;

namespace {

// `machine` has a processor. Returns whether it had a request to give that up.
bool YieldIfRequested(Machine& machine) {
  const Processor& processor = *machine.processor;
  const std::optional<PreemptReason> reason =
      processor.preempt_request.Receive(machine.thread(), processor.switches.count());
  if (reason) YieldProcessor(machine, *reason);
  return reason.has_value();
}

class RequestInterruptHandler final : public InterruptHandler {
 public:
  bool OnInterrupt(const Interruption& interruption) override {
    Machine* machine = GetMachine(CurrentThread());
    // A wrapped libc call serves its requests when it returns.
    if (machine == nullptr || machine->safe() || machine->thread().HasRequestFlags(kForked)) {
      return true;
    }
    const RawRuntimeScope scope;
    const StopPoint interrupted_point =
        machine->stop_point;  // A wrapped call may have just set it.
    // ThreadSanitizer defers a handler and calls it from the goroutine, with stale registers.
    machine->stop_point.signal_context = kThreadSanitizer ? nullptr : interruption.context;
    const bool served = Serve(*machine, interruption);
    machine->stop_point = interrupted_point;
    return served;
  }

 private:
  // Returns false if the thread must be interrupted again at another instruction.
  static bool Serve(Machine& machine, const Interruption& interruption) {
    for (;;) {
      if (machine.stop_requested()) {
        const bool anywhere = GetScheduler().stops_anywhere.load(std::memory_order_relaxed);
        if (!interruption.at_safe_point && !anywhere) return false;
        StopIfRequested(machine);
      }
      // The body of weft::Blocking continues without a processor.
      if (machine.in_blocking_call()) return true;
      if (machine.lease.Confirm()) {
        if (!interruption.at_safe_point || !YieldIfRequested(machine)) return true;
        continue;
      }
      if (!interruption.at_safe_point && interruption.misses < kMaxSafepointRetries) return false;
      if (ReacquireProcessorOrEnqueue(machine)) return true;
      if (interruption.at_safe_point) {
        WaitForProcessor(machine);
      } else {
        // It may hold a lock that a StopTheWorld callback needs, so it does not count as stopped.
        machine.lease.WaitForGrant(ThreadState::kStop);
      }
    }
  }
};

}  // namespace

InterruptHandler& GetInterruptHandler() {
  static constinit RequestInterruptHandler handler;
  return handler;
}

void StopIfRequested(Machine& machine) {
  if (!machine.stop_requested()) return;
  CallWithSavedRegisters(machine, [&] { GetScheduler().world.Poll(machine); });
}

void WaitForProcessor(Machine& machine) {
  Coordinator& world = GetScheduler().world;
  CallWithSavedRegisters(machine, [&] {
    world.EnterSafe(machine);
    machine.lease.WaitForGrant();
    world.LeaveSafe(machine);
  });
}

void CheckNotForkedChild(const ThreadState& thread) {
  if (!thread.HasRequestFlags(kForked)) return;
  Fatal(
      "weft was used in the child of a fork made while its runtime was alive; the runtime's "
      "threads are not in the child, so call exec or _exit there, or fork before it starts");
}

void CheckMayWait() {
  if (thread_holds_stop_lock && !CurrentThread().exiting.load(std::memory_order_relaxed)) {
    Fatal("a StopTheWorld callback tried to wait, but no other goroutine can run to wake it");
  }
}

}  // namespace weft::internal
