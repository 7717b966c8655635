#include "weft/scheduler/internal/core/machine_loop.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/sanitizer.h"
#include "weft/base/signal_mask.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/core/blocking_call.h"
#include "weft/scheduler/internal/core/dispatch.h"
#include "weft/scheduler/internal/core/find_runnable.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/select_level.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/blocking_poller.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/stack/stack.h"
#include "weft/syscall/call.h"

namespace weft::internal {
namespace {

// A child that has set PR_SET_PDEATHSIG gets that signal when the thread which created it exits.
bool HasChildProcess() {
  siginfo_t info;
  return syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD | __WALL,
                 nullptr) == 0;
}

// Go's schedule: the loop that runs on g0.
class MachineLoop {
 public:
  explicit MachineLoop(Machine& machine) : machine_(machine) {}

  void Run() {
    for (bool is_alive = WaitForLease(); is_alive;) {
      if (machine_.must_exit) {
        is_alive = Retire();
      } else if (!ScheduleNext()) {
        is_alive = machine_.locked_goroutine != nullptr ? ResumeLockedGoroutine() : ParkMachine();
      } else if (machine_.stop_requested() && !HasPendingGoroutine() && !machine_.must_exit) {
        is_alive = WaitForLease();
      }
    }
  }

 private:
  // A machine with a pending goroutine stops for the world at that goroutine's next runtime call.
  bool HasPendingGoroutine() const {
    return machine_.next_goroutine != nullptr || machine_.yielded_goroutine != nullptr ||
           machine_.locked_goroutine != nullptr;
  }

  // ScheduleNext and Dispatch return false if the machine has released its processor.
  // `machine_.processor` cannot show that: a machine with a locked goroutine may be given another
  // processor at once.

  bool ScheduleNext() {
    if (Goroutine* next = std::exchange(machine_.next_goroutine, nullptr)) return Dispatch(*next);
    if (Goroutine* yielded = std::exchange(machine_.yielded_goroutine, nullptr)) {
      Goroutine* other = FindLocalRunnable(machine_);
      if (other == nullptr) {
        machine_.processor->queue.SetLevel(yielded->level());
        return Dispatch(*yielded);
      }
      EnqueueYielded(scheduler_, *machine_.processor, *yielded);
      return Dispatch(*other);
    }
    if (machine_.locked_goroutine == nullptr) {
      Goroutine* found = FindRunnable(machine_);
      return found != nullptr ? Dispatch(*found) : machine_.processor != nullptr;
    }
    // It must not spin: the machine that dequeues the locked goroutine waits for this one.
    if (Goroutine* found = FindLocalRunnable(machine_)) return Dispatch(*found);
    HandOffProcessor(machine_);
    return false;
  }

  bool Dispatch(Goroutine& next) {
    // `next` may still be switching out on another machine, which may yet lock it to that thread.
    for (Backoff backoff; next.has_run() && !next.context.suspended() &&
                          !next.HasFlags(Goroutine::kLockedToThread);) {
      backoff.Pause();
    }
    const bool is_locked = next.HasFlags(Goroutine::kLockedToThread);
    if (scheduler_.is_shutting_down() && !(is_locked && MayHoldLock(next))) return true;

    if (&next == machine_.locked_goroutine) {
      next.ClearFlags(Goroutine::kLockedToThread);
      machine_.locked_goroutine = nullptr;
    } else if (is_locked) {
      StartLockedMachine(DetachProcessor(), next);
      return false;
    } else if (machine_.locked_goroutine != nullptr || !MayOccupyThread(scheduler_.idle, next)) {
      machine_.processor->queue.PushFront(machine_.processor->queue.level(), next);
      machine_.processor->switches.RequestCheck();
      HandOffProcessor(machine_);
      return false;
    }
    Execute(machine_, next);
    return true;
  }

  static bool MayHoldLock(const Goroutine& locked) {
    return locked.status() == Status::kPreempted || locked.machine->thread().lock_count != 0;
  }

  Processor& DetachProcessor() {
    const IdleSet::Locked locked(scheduler_.idle);
    return IdleSet::Locked::Detach(machine_);
  }

  // The next four functions return false when the thread must exit.

  bool Retire() {
    HandOffProcessor(machine_);
    IdleSet::Locked(scheduler_.idle).RetireMachine(machine_);
    return WaitForLease();
  }

  // Go's stoplockedm.
  bool ResumeLockedGoroutine() {
    if (!WaitForLease()) return false;
    Execute(machine_, *std::exchange(machine_.locked_goroutine, nullptr));
    return true;
  }

  // Go's stopm.
  bool ParkMachine() {
    if (BlockInPoller()) return true;
    IdleSet::Locked(scheduler_.idle).PutMachine(machine_);
    if (scheduler_.idle.machine_count() >
        std::min(scheduler_.options.max_threads,
                 scheduler_.processors.procs() + kSpareMachineCount + kMaxReserveThreads)) {
      scheduler_.world.EnterSafe(machine_);
      if (!machine_.lease.WaitForGrant(kMustExit, MonotonicNow() + kIdleThreadTimeout) &&
          !HasChildProcess()) {
        IdleSet::Locked(scheduler_.idle).RetireIfSurplus(machine_);
      }
    }
    return WaitForLease();
  }

  // Also parks for a world stop, during which SetProcs may take the processor away again.
  bool WaitForLease() {
    do {
      if (!machine_.safe()) scheduler_.world.EnterSafe(machine_);
      if (!machine_.lease.WaitForGrant(kMustExit)) return false;
      scheduler_.world.LeaveSafe(machine_);
    } while (!machine_.lease.held());
    return true;
  }

  // Waits for timers and descriptors, unless another machine does. Returns whether this machine has
  // acquired a processor.
  bool BlockInPoller() {
    BlockingPoller& poller = scheduler_.poller;
    const Nanos earliest_timer = scheduler_.processors.GetEarliestTimer();
    if (scheduler_.counters.idle_processors() == 0 || scheduler_.idle.has_thread_shortage() ||
        (earliest_timer == kNever && !poller.HasIoWaiters())) {
      return false;
    }
    while (!poller.TryAcquire()) {
      if (poller.WakeBy(earliest_timer)) return false;
    }
    WakeList woken;
    scheduler_.world.EnterSafe(machine_);
    const bool must_not_block =
        machine_.thread().HasRequestFlags(kMustExit) || scheduler_.idle.has_thread_shortage();
    poller.BlockAndRelease(must_not_block ? 0 : scheduler_.processors.GetEarliestTimer(), woken);
    scheduler_.world.LeaveSafe(machine_);

    const bool acquired = TryAcquireProcessor(machine_);
    const bool woke_several = woken.size() > 1;
    if (EnqueueWoken(machine_.processor, woken, WakeCause::kEvent) != 0 &&
        (woke_several || !acquired))
      WakeProcessor();
    return acquired;
  }

  Scheduler& scheduler_ = GetScheduler();
  Machine& machine_;
};

}  // namespace

ScopedMachine::ScopedMachine()
    : preempt_target_(GetScheduler().preempter->Attach(GetInterruptHandler())) {
  machine_.preempt_target = preempt_target_.get();
  machine_.default_signal_mask = ChangeSignalMask(SIG_BLOCK, 0);
  machine_.initial_floating_point = GetScheduler().initial_floating_point;
  machine_.thread().modified_state = 0;
  const RawRuntimeScope scope;
  GetScheduler().world.Join(machine_);
}

ScopedMachine::~ScopedMachine() {
  const RawRuntimeScope scope;
  GetScheduler().world.Leave(machine_);
  // Thread-local destructors may run next, and must see a plain thread.
  scope.thread().worker = nullptr;
  scope.thread().request_flags.store(0, std::memory_order_relaxed);
}

Stack RunMachine(int id) {
  ScopedMachine scoped_machine;
  Machine& machine = scoped_machine.machine();
  ThreadState& thread = machine.thread();
  machine.id = id;
  thread.EnterRuntime();
  thread.worker = &machine;
  SetCallListener(&GetCallListener());
  IdleSet::Locked(GetScheduler().idle).AddMachine(machine);
  {
    const ScopedTsanIgnoreSync tsan_ignore_sync;
    MachineLoop(machine).Run();
  }
  TsanAcquire(&tsan_all_goroutines);
  SetCallListener(nullptr);
  thread.LeaveRuntime();
  return machine.exposed_stack;
}

}  // namespace weft::internal
