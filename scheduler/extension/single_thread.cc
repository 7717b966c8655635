#include "weft/scheduler/extension/single_thread.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/leak_checker.h"
#include "weft/base/random.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/scheduler/internal/core/dispatch.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/core/wake.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/lifecycle/shutdown.h"
#include "weft/scheduler/internal/lifecycle/startup.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {
namespace {

// The result of Procs(). It is the same on every computer, and large enough that code which starts
// a worker for each processor has several.
constexpr int kSimulatedProcs = 4;

void SwapLockCounts(ThreadLockCounts& counts, ThreadState& thread) {
  std::swap(counts.lock_count, thread.lock_count);
  std::swap(counts.pin_count, thread.pin_count);
  const std::uint32_t depth = thread.no_preempt_depth.load(std::memory_order_relaxed);
  thread.no_preempt_depth.store(std::exchange(counts.no_preempt_depth, depth),
                                std::memory_order_relaxed);
}

// Returns whether a queue that outlives the run may hold a waiter that is on the goroutine's stack.
bool MayHaveWaiterOnStack(const Goroutine& goroutine) {
  if (goroutine.waits_off_stack.load(std::memory_order_relaxed)) return false;
  // An uncontested channel wait has only a value on the stack, which a waker accesses only after a
  // successful claim.
  const WaitReason reason = goroutine.wait_reason.load(std::memory_order_relaxed);
  const bool is_channel_wait =
      reason == WaitReason::kChanSend || reason == WaitReason::kChanReceive;
  return !is_channel_wait || goroutine.waiter.contested;
}

bool MustKeepStack(const Goroutine& goroutine) {
  // LeakSanitizer reports what the frames own as leaked once they are gone.
  return MayHaveWaiterOnStack(goroutine) || GetInnermostSegment(goroutine) != nullptr ||
         HasLeakChecker();
}

}  // namespace

SingleThreadRuntime::SingleThreadRuntime(Simulator& simulator, std::size_t stack_limit)
    : scheduler_(AcquireRuntime({.procs = 1, .stack_limit = stack_limit}, /*caller_waits=*/true)) {
  const RawRuntimeScope scope;
  scope.thread().SetRequestFlags(kSimulated);
  active_simulator.store(&simulator, std::memory_order_relaxed);
  scheduler_.world.LeaveSafe(machine());
  IdleSet::Locked locked(scheduler_.idle);
  WEFT_CHECK(locked.BeginMachineCreation() && locked.TakeProcessor(processor()));
  locked.AddMachine(machine());
  WEFT_CHECK(locked.StartMachine(processor(), /*spinning=*/false));
  scheduler_.phase.store(Phase::kRunning, std::memory_order_release);
}

SingleThreadRuntime::~SingleThreadRuntime() {
  scheduler_.phase.store(Phase::kStopped, std::memory_order_release);
  {
    const RawRuntimeScope scope;
    scheduler_.world.EnterSafe(machine());
    scheduler_.idle.RequestMachinesExit();
    IdleSet::Locked(scheduler_.idle).PutProcessor(IdleSet::Locked::Detach(machine()));
  }
  scoped_machine_.reset();
  active_simulator.store(nullptr, std::memory_order_relaxed);
  ReleaseRuntime(/*keep_stacks_warm=*/true);
}

void SingleThreadRuntime::Run(std::uint64_t seed, absl::FunctionRef<void()> main,
                              absl::FunctionRef<void()> loop) {
  ThreadState& thread = machine().thread();
  processor().random = Random(seed);
  processor().switches.RequestCheck();  // No check ever runs, so every switch returns to `loop`.
  scheduler_.processors.SetProcs(kSimulatedProcs);
  scheduler_.processors.ResetGoroutineIds();

  Goroutine& main_goroutine = CreateGoroutine(main);
  ApplyOptions(main_goroutine, GetMainGoOptions(scheduler_.options));

  // Goroutines overwrite these.
  SavedThreadLocals thread_locals;
  SaveThreadLocals(machine(), thread_locals);

  thread.EnterRuntime();
  thread.worker = &machine();
  WakeList first;
  first.PushBack(main_goroutine);
  EnqueueWoken(&processor(), first, WakeCause::kSpawn);
  {
    const ScopedTsanIgnoreSync tsan_ignore_sync;
    loop();
  }
  TsanAcquire(&tsan_all_goroutines);
  processor().timers.MoveAllTo(thread.bias, nullptr);
  thread.worker = nullptr;
  thread.LeaveRuntime();
  RestoreThreadLocals(machine(), thread_locals);
}

Goroutine* SingleThreadRuntime::Dequeue() {
  // The simulator chooses among all goroutines, so no slice may end because of the real time.
  processor().queue.Drain(&processor().bias);
  Goroutine* const goroutine = scheduler_.global_queue.Pop();
  // With a score, each wake-up of the goroutine takes the slow path, which has a switch point.
  if (goroutine != nullptr) goroutine->wake_idle_score = 1;
  return goroutine;
}

SingleThreadRuntime::SwitchReason SingleThreadRuntime::Resume(Goroutine& goroutine,
                                                              ThreadLockCounts& counts) {
  SwapLockCounts(counts, machine().thread());
  // At this level every spawn takes the slow path, which has a switch point.
  processor().queue.SetLevel(ReplaceClass(goroutine.level(), RunClass::kBatch));
  Execute(machine(), goroutine);
  SwapLockCounts(counts, machine().thread());
  // There is no other thread, so a locked goroutine must share this one.
  if (std::exchange(machine().locked_goroutine, nullptr) != nullptr) {
    goroutine.ClearFlags(Goroutine::kLockedToThread);
  }
  if (std::exchange(machine().yielded_goroutine, nullptr) != nullptr) return SwitchReason::kYielded;
  return goroutine.status() == Status::kDead ? SwitchReason::kExited : SwitchReason::kParked;
}

Nanos SingleThreadRuntime::GetNextTimer() const {
  return processor().timers.size() == 0 ? kNever : processor().timers.earliest();
}

void SingleThreadRuntime::FireOneTimer(Nanos now, Random& random) {
  WakeList woken;
  processor().timers.FireOne(&processor().bias, now, random, woken);
  EnqueueWoken(&processor(), woken, WakeCause::kEvent);
}

// The record is not freed, because a queue that outlives the run may point to it.
void SingleThreadRuntime::Abandon(Goroutine& goroutine) {
  goroutine.outcome.store(kAbandoned, std::memory_order_relaxed);
  if (!goroutine.has_run() || MustKeepStack(goroutine)) return;
  RestoreStackMappings(goroutine);
  goroutine.has_stack.store(false, std::memory_order_relaxed);
  goroutine.context.stack_pointer.store(nullptr, std::memory_order_relaxed);
  scheduler_.stack_allocator->Free(std::array{std::exchange(goroutine.stack, {})});
}

}  // namespace weft::internal
