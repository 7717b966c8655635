#include "weft/scheduler/internal/monitor/sysmon_tick.h"

#include <atomic>
#include <cstdint>
#include <utility>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

LevelMask SysmonTick::Update(const Processor& processor, bool samples_cpu_time, Nanos now) {
  const Machine* const previous =
      std::exchange(machine_, processor.machine.load(std::memory_order_acquire));
  const std::uint64_t switch_count = processor.switches.count();
  stalled_ = std::exchange(switch_count_, switch_count) == switch_count && machine_ == previous;
  level_ = processor.queue.level();
  if (!stalled_) {
    run_start_time_ = probe_time_ = now;
    cpu_time_ = off_cpu_time_ = 0;
    earlier_slice_time_.reset();
    yield_request_time_.reset();
  }
  const std::uint32_t call_count =
      machine_ == nullptr ? 0 : machine_->blocking_call_count.load(std::memory_order_relaxed);
  if (std::exchange(call_count_, call_count) != call_count || !stalled_) call_start_time_ = now;
  if (samples_cpu_time && machine_ != nullptr) SampleCpuTime(now);

  const LocalQueue::Snapshot earlier = std::exchange(queue_, processor.queue.TakeSnapshot());
  return processor.queue.GetDelayedLevels(earlier) |
         (stalled_ ? earlier.levels & queue_.levels : 0);
}

Nanos SysmonTick::GetSliceTime(Level level, const Goroutine& goroutine, Nanos now) {
  if (!earlier_slice_time_) {
    const InterruptedSlice& interrupted = interrupted_slices_[level];
    earlier_slice_time_ = interrupted.goroutine_id == goroutine.id ? interrupted.time : 0;
  }
  return *earlier_slice_time_ + (now - run_start_time_) - off_cpu_time_;
}

void SysmonTick::SampleCpuTime(Nanos now) {
  const Nanos previous_time = std::exchange(probe_time_, now);
  const Nanos previous_cpu_time = std::exchange(cpu_time_, machine_->probe.CpuTime());
  utilization_.reset();
  if (previous_cpu_time == 0) return;
  const Nanos elapsed = now - previous_time;
  const Nanos used = cpu_time_ - previous_cpu_time;
  utilization_ = static_cast<double>(used) / static_cast<double>(elapsed);
  // A goroutine that spends its slice in many short blocking calls still occupies the processor.
  if (call_start_time_ <= previous_time) off_cpu_time_ += elapsed - used;
}

bool SysmonTick::ProbeIsAsleep(Nanos now) {
  if (probe_time_ != now) SampleCpuTime(now);
  // The CPU clock is much cheaper to read than /proc, and rules out most threads.
  if (utilization_ > 0.5) return false;
  const ThreadProbe::State state = machine_->probe.ReadState();
  if (state == ThreadProbe::State::kUnknown) return utilization_ == 0.0;
  return state == ThreadProbe::State::kAsleep;
}

}  // namespace weft::internal
