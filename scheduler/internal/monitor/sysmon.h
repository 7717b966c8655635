// The monitor thread. About once a millisecond it examines the processors, and retakes one from a
// thread that is blocked, has used its time slice, or delays a more urgent goroutine.
//
// A thread is interrupted by a timer on its CPU clock, which fires at the kernel's next tick. A
// direct signal would be faster, but could interrupt a system call. There are two ways to preempt:
//
//  - For a woken goroutine or a higher priority, sysmon revokes the lease. The processor moves at
//    once, and the thread competes with its successor for a CPU until it is interrupted.
//  - Otherwise it only asks, and the thread gives up the processor when it is interrupted. No more
//    threads than processors then run, which keeps the kernel from delaying sysmon and the machines
//    that it wakes. Sysmon revokes the lease if the thread takes too long.

#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_H_

#include <array>
#include <cstddef>
#include <span>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/gc_stw/participant.h"
#include "weft/scheduler/internal/monitor/oversubscription.h"
#include "weft/scheduler/internal/monitor/preemption.h"
#include "weft/scheduler/internal/monitor/priority_inheritance.h"
#include "weft/scheduler/internal/monitor/scavenger.h"
#include "weft/scheduler/internal/monitor/sysmon_tick.h"
#include "weft/scheduler/internal/monitor/thread_budget.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

class Sysmon {
 public:
  Sysmon(Scheduler& scheduler, Scavenger& scavenger)
      : scheduler_(scheduler), scavenger_(scavenger) {}

  // The body of the thread. Returns after Stop.
  void Run();
  void Stop();

 private:
  struct Retake {
    Processor* processor = nullptr;
    Machine* machine = nullptr;
    PreemptReason reason = PreemptReason::kBlocked;
    bool removes_processor = false;
  };

  // Returns the time of the next tick.
  Nanos RunTick(Nanos now);
  // Updates `ticks_` and the Backlogs, and returns the processors whose goroutines have not
  // switched since the last tick, the least urgent first.
  std::span<Processor*> ObserveProcessors(Nanos now);
  void CollectEvents(bool is_any_stalled, Nanos now);
  void RetakeStalled(std::span<Processor* const> stalled, Nanos now);
  void Preempt(Processor& processor, const PreemptionDecision& decision, Nanos now);
  bool IsBlocked(Machine& machine, SysmonTick& tick, bool has_work, Nanos now);
  bool CanRetakeFromRunning(const Machine& machine, const SysmonTick& tick, Nanos now) const;
  bool IsSaturated() const;

  // Retakes are batched, so that they share one HeavyFence.
  void AddRetake(const Retake& retake);
  void ExecuteRetakes();
  bool TryRetake(const Retake& retake);
  void RequestYield(const Retake& retake);

  void AdjustProcessorCount(Nanos now);
  bool TryRemoveExtraProcessor();
  bool IsIdle() const;
  void SleepWhileIdle(Participant& self);

  Scheduler& scheduler_;
  Scavenger& scavenger_;
  Atomic<bool> stop_requested_{false};

  // Used only by the thread.
  Nanos interval_ = 0;
  Nanos next_tick_time_ = 0;
  OversubscriptionController oversubscription_;
  ThreadBudget thread_budget_;
  PriorityInheritance priority_inheritance_;
  std::array<Processor*, kMaxProcs> stalled_{};
  std::array<SysmonTick, kMaxProcs> ticks_{};
  std::array<Retake, kMaxProcs> retakes_{};
  std::size_t retake_count_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_H_
