#ifndef WEFT_SCHEDULER_INTERNAL_STATE_MACHINE_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_MACHINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/platform.h"
#include "weft/base/signal_mask.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/participant.h"
#include "weft/preempt/preempter.h"
#include "weft/scheduler/internal/task/foreign_frames.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"
#include "weft/syscall/call.h"
#include "weft/syscall/lease.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

struct Processor;

// The scheduler's bits of ThreadState::request_flags.
inline constexpr std::uint32_t kMustExit = ThreadState::kFirstUserBit;
inline constexpr std::uint32_t kForked = ThreadState::kFirstUserBit << 1;

// Locates the registers of the goroutine on a stopped machine.
struct StopPoint {
  // If a signal stopped the machine, this has every register, and the other fields describe the
  // signal stack.
  const ucontext_t* signal_context = nullptr;
  // Otherwise the registers are on the goroutine's stack, above `stack_pointer`.
  const void* stack_pointer = nullptr;
  const void* frame_pointer = nullptr;
};

// Go's M: a thread that runs goroutines. The object lives on that thread's stack until the thread
// exits. Unless its comment says otherwise, a field is used only by that thread.
struct Machine : Participant {
  // Describes the calling thread.
  Machine();

  Goroutine* current() const { return running.load(std::memory_order_relaxed); }

  bool in_blocking_call() const { return call_site.load(std::memory_order_relaxed) != nullptr; }

  // Held together with the lease, and changed under the IdleSet's lock.
  Processor* processor = nullptr;
  Atomic<Goroutine*> running{nullptr};  // Null while on g0. Any thread may read it.
  int* errno_location;
  void* exception_globals;                    // The result of __cxa_get_globals.
  FloatingPointState initial_floating_point;  // A copy of the Scheduler's.
  ExecutionContext g0_context;                // The scheduling loop, on the thread's own stack.
  ExecutionContext discarded_context;         // Receives the registers of a goroutine that ends.

  // Work that a goroutine leaves for the scheduling loop when it switches to g0.
  Goroutine* next_goroutine = nullptr;     // Already dequeued; run it next.
  Goroutine* yielded_goroutine = nullptr;  // Enqueue it.
  Goroutine* locked_goroutine = nullptr;   // Run no other goroutine on this thread.
  Stack pending_free_stack;                // Free it.
  std::size_t pending_free_limit = 0;  // The limit that `pending_free_stack` was allocated with.

  bool must_exit = false;  // Exit, because a goroutine has ended while pinned.
  Stack exposed_stack;     // Free it after the thread has exited.

  ForeignFrameDetector foreign_frames;
  Nanos run_start_time = 0;  // Of the current goroutine, if the policy observes run times.

  bool spinning = false;  // Also set by the thread that starts this machine.
  // Whether it has woken a plain thread since its last search. That thread may reply at once.
  bool woke_plain_thread = false;
  StopPoint stop_point;  // Read by the thread that stops this machine.

  // Sysmon reads these.
  Atomic<CallSite*> call_site{nullptr};  // Identifies the blocking call in progress, if any.
  Atomic<std::uint32_t> blocking_call_count{0};
  Atomic<bool> holds_stop_lock{false};

  // Constant once the machine has started.
  int id = 0;
  SignalMask default_signal_mask = 0;
  stack_t signal_stack{};
  Lease lease;
  ThreadProbe probe;
  PreemptTarget* preempt_target = nullptr;

  // Guarded by the IdleSet's lock.
  IntrusiveListNode<Machine> idle_node{};
  bool retired = false;  // It waits for kMustExit.
  Machine* next_started = nullptr;
};

// Returns null on a plain thread.
WEFT_ALWAYS_INLINE Machine* GetMachine(const ThreadState& thread) {
  return static_cast<Machine*>(thread.worker);
}

// Returns null on a plain thread.
WEFT_ALWAYS_INLINE Goroutine* CurrentGoroutine() {
  const Machine* machine = GetMachine(CurrentThread());
  return machine == nullptr ? nullptr : machine->current();
}

// Returns whether the goroutine that runs on `thread` must stay on it when it waits.
WEFT_ALWAYS_INLINE bool IsLockedToThread(const ThreadState& thread) {
  return (thread.lock_count | thread.pin_count) != 0;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_MACHINE_H_
