// Decides when a cycle starts, and how much marking an allocating thread must do.
//
// A cycle should end when the heap reaches its goal. It starts slightly earlier, at the trigger,
// and is expected to need as much scan work as the previous cycle. Whenever marking has progressed
// less than allocation has from the trigger to the goal, the allocating thread does the difference:
// a mark assist. While the workers stay ahead, no thread has to assist.

#ifndef WEFT_GC_INTERNAL_PACER_H_
#define WEFT_GC_INTERNAL_PACER_H_

#include <cstddef>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/spin_lock.h"
#include "weft/gc/control.h"

namespace weft::internal::heap {

class Pacer {
 public:
  Pacer() { Configure({}); }

  // These take a lock, so call them inside the runtime or during a pause.

  void Configure(const gc::Settings& settings);
  gc::Settings settings();
  void StartMarking();
  // `stack_bytes` is the size of the scanned stacks, which the next cycle will scan again.
  void FinishMarking(std::int64_t marked_bytes, std::int64_t stack_bytes);
  // Sets `allocated_bytes`, `heap_bytes`, `live_bytes` and `goal_bytes` in `stats`.
  void FillStats(gc::Stats& stats);
  // Returns the scan work that a thread must do now for allocating `bytes` during marking.
  std::int64_t ComputeAssistWork(std::int64_t bytes);

  // Any thread may call these at any time.

  void AddAllocatedBytes(std::int64_t bytes) {
    allocated_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }
  void AddScanWork(std::int64_t bytes) { scan_work_.fetch_add(bytes, std::memory_order_relaxed); }
  std::int64_t scan_work() const { return scan_work_.load(std::memory_order_relaxed); }
  bool reached_trigger() const {
    return allocated_bytes() >= trigger_.load(std::memory_order_relaxed);
  }
  bool reached_goal() const { return allocated_bytes() >= goal_.load(std::memory_order_relaxed); }

 private:
  std::int64_t allocated_bytes() const { return allocated_bytes_.load(std::memory_order_relaxed); }
  void UpdateTriggerAndGoal() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  // The cumulative bytes allocated, and the values of that counter at the trigger and at the goal.
  alignas(kCacheLineSize) Atomic<std::int64_t> allocated_bytes_{0};
  Atomic<std::int64_t> trigger_{0};
  Atomic<std::int64_t> goal_{0};
  Atomic<std::int64_t> scan_work_{0};  // Bytes scanned in the current cycle.

  SpinLock lock_;
  gc::Settings settings_ ABSL_GUARDED_BY(lock_);
  // The value of `allocated_bytes_` when the latest cycle started.
  std::int64_t allocated_bytes_at_start_ ABSL_GUARDED_BY(lock_) = 0;
  // These are as of the last cycle that finished marking.
  std::int64_t freed_bytes_ ABSL_GUARDED_BY(lock_) = 0;  // Cumulative.
  std::int64_t live_bytes_ ABSL_GUARDED_BY(lock_) = 0;
  std::int64_t stack_bytes_ ABSL_GUARDED_BY(lock_) = 0;
  std::int64_t last_scan_work_ ABSL_GUARDED_BY(lock_) = 0;
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_PACER_H_
