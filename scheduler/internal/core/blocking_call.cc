#include "weft/scheduler/internal/core/blocking_call.h"

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/base/signal_stack.h"
#include "weft/base/single_writer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/syscall/call.h"

namespace weft::internal {
namespace {

// Counts the machine as stopped for a scope, which pthread_cancel may leave by unwinding. Both
// transitions happen inside the runtime, so that the signal handler never sees a partial one.
class ScopedSafeRegion {
 public:
  explicit ScopedSafeRegion(Machine& machine) : machine_(machine) {
    const RawRuntimeScope scope;
    GetScheduler().world.EnterSafe(machine_);
  }
  ScopedSafeRegion(const ScopedSafeRegion&) = delete;
  ScopedSafeRegion& operator=(const ScopedSafeRegion&) = delete;
  ~ScopedSafeRegion() {
    const RawRuntimeScope scope;
    GetScheduler().world.LeaveSafe(machine_);
  }

 private:
  Machine& machine_;
};

class WrappedCallListener final : public CallListener {
 public:
  void OnWrappedCall(CallSite& site, absl::FunctionRef<void()> call) override {
    Machine& machine = *GetMachine(CurrentThread());
    // A signal handler may have interrupted malloc, so it must not count as stopped.
    const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (IsOnStack(machine.signal_stack, frame)) return call();

    const ScopedBlockingCall blocking_call(site);
    CallWithSavedRegisters(machine, [&] {
      const ScopedSafeRegion safe_region(machine);
      call();
    });
  }
};

}  // namespace

ScopedBlockingCall::ScopedBlockingCall(CallSite& site) {
  ThreadState& thread = CurrentThread();
  ++thread.pin_count;
  Machine* machine = GetMachine(thread);
  if (machine == nullptr || machine->in_blocking_call() || thread_holds_stop_lock) return;
  // A simulation has no other machine to hand its processor to.
  if (thread.HasRequestFlags(kSimulated)) {
    PollRequests(CallKind::kKeepsThread);
    return;
  }

  machine_ = machine;
  Scheduler& scheduler = GetScheduler();
  // A thread that has lost its processor does not need one in order to block.
  const RawRuntimeScope scope;
  if (thread.HasRequestFlags(kForked | ThreadState::kStop)) [[unlikely]] {
    CheckNotForkedChild(thread);
    StopIfRequested(*machine);
  }
  AddSingleWriter(machine->blocking_call_count);
  Trace({.type = Event::kCallBegin});
  machine->call_site.store(&site, std::memory_order_relaxed);
  if (!machine->lease.Confirm()) return;

  const bool has_work = HasWork(scheduler, *machine->processor);
  // Extra processors exist so that threads need not pass processors to each other.
  const bool hands_off = (has_work || !scheduler.processors.has_extra()) &&
                         scheduler.handoff_policy->HandsOffAtEntry(site);
  if (hands_off) HandOffForBlockingCall(*machine);
  if (hands_off || has_work) start_time_ = MonotonicNow();
}

ScopedBlockingCall::~ScopedBlockingCall() {
  --CurrentThread().pin_count;
  if (machine_ == nullptr) return;
  // The signal handler ignores a machine in a blocking call, so that state changes in the runtime.
  const RawRuntimeScope scope;
  CallSite& site = *machine_->call_site.load(std::memory_order_relaxed);
  if (start_time_ != 0) GetScheduler().handoff_policy->Record(site, MonotonicNow() - start_time_);
  machine_->call_site.store(nullptr, std::memory_order_relaxed);
  Trace({.type = Event::kCallEnd});
  if (scope.thread().HasRequestFlags(~0U)) ServeRequests(CallKind::kKeepsThread);
}

CallListener& GetCallListener() {
  static constinit WrappedCallListener listener;
  return listener;
}

}  // namespace weft::internal
