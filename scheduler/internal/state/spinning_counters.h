// Decides when to wake a machine for new work, so that no wake-up is wasted and no work is missed.
//
// A machine that has a processor and nothing to run is *spinning*: it searches the other queues.
// While a machine spins, threads that enqueue work wake nobody. A spinning machine that finds work
// therefore wakes a successor, and one that stops must check that nobody relied on it:
//
//   thread that enqueues             machine that becomes idle
//   enqueue                          idle += 1; spinning -= 1
//   FullFence                        FullFence
//   idle > 0 and spinning == 0?      recheck every queue
//
// Either the first sees that it must wake a machine, or the second sees the work.

#ifndef WEFT_SCHEDULER_INTERNAL_STATE_SPINNING_COUNTERS_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_SPINNING_COUNTERS_H_

#include <atomic>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"

namespace weft::internal {

class alignas(kCacheLineSize) SpinningCounters {
 public:
  // These are hints unless the caller has issued a fence.
  int idle_processors() const { return idle_.load(std::memory_order_relaxed); }
  int spinning_machines() const { return spinning_.load(std::memory_order_relaxed); }

  // Sequentially consistent, because Coordinator::WakeMonitor relies on that.
  void AddIdleProcessors(int delta) { idle_.fetch_add(delta, std::memory_order_seq_cst); }

  // A hint for a thread that adds to work which a machine would have seen before it became idle.
  bool MayNeedSpinner() const { return idle_processors() > 0 && spinning_machines() == 0; }

  // Call this after enqueueing work. If it returns true it has counted a spinning machine, and the
  // caller must start one or call StopSpinning.
  bool TryStartFirstSpinner() {
    FullFence();
    int expected = 0;
    return MayNeedSpinner() &&
           spinning_.compare_exchange_strong(expected, 1, std::memory_order_relaxed);
  }

  // More spinning machines than half of the busy processors would use CPU and find no more work.
  bool AllowsAnotherSpinner(int processor_count) const {
    return 2 * spinning_machines() < processor_count - idle_processors();
  }

  void StartSpinning() { spinning_.fetch_add(1, std::memory_order_relaxed); }
  void StopSpinning() { spinning_.fetch_sub(1, std::memory_order_relaxed); }

  // Called by a machine whose processor has become idle, before it rechecks the queues.
  void PrepareToRecheck(bool was_spinning) {
    if (was_spinning) StopSpinning();
    FullFence();
  }

 private:
  Atomic<int> idle_{0};
  Atomic<int> spinning_{0};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_SPINNING_COUNTERS_H_
