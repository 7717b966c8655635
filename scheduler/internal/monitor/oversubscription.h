#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_OVERSUBSCRIPTION_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_OVERSUBSCRIPTION_H_

#include <cstddef>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

// Decides when to run more processors than Procs().
//
// A blocking call that is not wrapped, and lasts under a millisecond, ends before sysmon has seen
// it twice, yet such calls can leave the CPUs mostly idle. So sysmon samples one processor's thread
// at a time. While work is queued and the threads are asleep it adds processors, and otherwise it
// removes them. It does the same when wrapped calls are so frequent that handoffs limit throughput.
// Together the processors never use more than Procs() CPUs for long.
class OversubscriptionController {
 public:
  // Returns how many processors to add, at most 1, or if negative, to remove.
  int Update(const Scheduler& scheduler, Nanos now);

  // Forgets the sampled machine, which may be about to exit.
  void DiscardSample() { sampled_machine_ = nullptr; }

 private:
  int EvaluateSample(const Scheduler& scheduler, Nanos elapsed, bool has_dense_handoffs,
                     bool has_work);
  bool IsSampleAsleep(bool include_blocking_calls) const;

  Nanos sample_time_ = 0;
  std::int64_t handoff_count_ = 0;
  std::size_t sample_count_ = 0;
  const Machine* sampled_machine_ = nullptr;
  Nanos sampled_cpu_time_ = 0;
  double mean_utilization_ = 0;  // The fraction of a CPU that one processor uses.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_OVERSUBSCRIPTION_H_
