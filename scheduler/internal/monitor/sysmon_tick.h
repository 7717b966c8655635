#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_TICK_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_TICK_H_

#include <array>
#include <cstdint>
#include <optional>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/monitor/early_demotion.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

// Go's sysmontick: what sysmon remembers about one processor between ticks. Processors read no
// clock for it, so each time here is that of the tick that first observed the state.
class SysmonTick {
 public:
  // Observes `processor`. Returns the levels at which a goroutine has been in its queue since the
  // last tick. GetSliceTime needs `samples_cpu_time`, which costs a system call.
  LevelMask Update(const Processor& processor, bool samples_cpu_time, Nanos now);

  // Returns null if the processor has no holder.
  Machine* machine() const { return machine_; }

  // Returns whether the processor has not switched since the last tick.
  bool stalled() const { return stalled_; }

  Level level() const { return level_; }
  std::uint64_t switch_count() const { return switch_count_; }
  Nanos run_start_time() const { return run_start_time_; }
  Nanos call_start_time() const { return call_start_time_; }
  Nanos probe_time() const { return probe_time_; }
  EarlyDemotion& early_demotion() { return early_demotion_; }

  // Returns how much of its time slice `goroutine`, which has stalled the processor at `level`, has
  // used. Time during which the kernel ran other threads does not count, as far as it is known.
  Nanos GetSliceTime(Level level, const Goroutine& goroutine, Nanos now);

  // Makes GetSliceTime continue from `slice_time` when `goroutine` resumes on this processor.
  void RecordPreemption(Level level, const Goroutine& goroutine, Nanos slice_time) {
    interrupted_slices_[level] = {goroutine.id, slice_time};
  }

  // Returns when sysmon asked the current goroutine to give up the processor, if it has.
  std::optional<Nanos> yield_request_time() const { return yield_request_time_; }
  void RecordYieldRequest(Nanos now) { yield_request_time_ = now; }

  // Returns whether the holder is asleep in the kernel.
  bool ProbeIsAsleep(Nanos now);

 private:
  struct InterruptedSlice {
    std::uint64_t goroutine_id = 0;
    Nanos time = 0;
  };

  void SampleCpuTime(Nanos now);

  Machine* machine_ = nullptr;
  bool stalled_ = false;
  Level level_ = kDefaultLevel;
  LocalQueue::Snapshot queue_;
  std::uint64_t switch_count_ = 0;
  std::uint32_t call_count_ = 0;
  Nanos run_start_time_ = 0;
  Nanos off_cpu_time_ = 0;                   // Since `run_start_time_`.
  std::optional<Nanos> earlier_slice_time_;  // What was used before `run_start_time_`.
  std::optional<Nanos> yield_request_time_;
  Nanos call_start_time_ = 0;
  Nanos probe_time_ = 0;
  Nanos cpu_time_ = 0;  // The holder's at `probe_time_`, or 0 if it has not been sampled.
  std::optional<double> utilization_;  // The holder's, between the last two samples.
  std::array<InterruptedSlice, kLevelCount> interrupted_slices_{};
  EarlyDemotion early_demotion_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_SYSMON_TICK_H_
