// The collection cycle:
//
//   pause (enable the barrier, make all objects white) -> mark -> pause (disable the barrier)
//     -> process specials -> sweep
//
// As in Go, "specials" are the weak handles and destructors that need attention before a dead
// object's slot is reused; see sweep.h.
//
// No goroutine owns a cycle. It is divided into short steps that never wait, and any worker,
// allocating thread or caller of Collect runs the next step. A cycle therefore progresses with or
// without a runtime, and a runtime may end, abandoning its workers, between any two steps.
//
// Steps that suspend threads are run by one caller at a time, the coordinator. All other steps run
// inside a ScopedAllocationCache, and leave no gray object outside the shared GraySet. So if a
// ScopedPause finds that set empty and the roots scanned, marking is complete.

#ifndef WEFT_GC_INTERNAL_COLLECTOR_H_
#define WEFT_GC_INTERNAL_COLLECTOR_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/gc/control.h"
#include "weft/gc/internal/marker.h"
#include "weft/gc/internal/pause.h"
#include "weft/gc/internal/stack_scanner.h"

namespace weft::internal::heap {

// Any goroutine or plain thread may call it, outside the runtime.
class Collector {
 public:
  explicit Collector(Heap& heap) : heap_(heap) {}

  // Starts a cycle, and runs the phases for which `mode` stops the world. Returns false if another
  // cycle is active, another caller is the coordinator, or the world could not be stopped.
  bool TryStartCycle(gc::Mode mode);
  // Runs one step of marking or of processing specials. Returns false if no work was available.
  bool RunCycleStep();
  // Runs one step of sweeping. Returns false if no work was available.
  bool RunSweepStep();

  // Runs a whole cycle that starts after this call. Returns the number of pages in use after the
  // sweep.
  std::size_t Collect(gc::Mode mode);
  // Does the work that a thread owes for allocating `bytes`: it processes specials, yields to
  // destructors, starts a cycle or assists marking.
  void AssistAllocation(std::size_t bytes, ObjectKind kind);

  // The number of the last cycle to start, and of the last to finish marking. The first cycle is 1.
  std::uint64_t started_cycle() const { return started_cycle_.load(std::memory_order_acquire); }
  std::uint64_t marked_cycle() const { return marked_cycle_.load(std::memory_order_acquire); }
  bool is_marking() const { return marked_cycle() != started_cycle(); }
  // Returns whether RunCycleStep has work left for `cycle`.
  bool IsCycleActive(std::uint64_t cycle) const;
  Nanos last_start_time() const { return last_start_time_.load(std::memory_order_relaxed); }

 private:
  class CoordinatorTryLock;

  // Returns false if the world could not be stopped.
  bool RunInitialPause(gc::Mode mode);
  bool IsInPauseBackoff() const;
  // Returns whether `pause` stopped the world. Starts a backoff period after consecutive failures.
  bool RecordPauseResult(const ScopedPause& pause);
  void StartMarking(ScopedPause& pause);
  void ScanStackBatch(StopTheWorldLock& lock);
  // Each of these returns false if no work was available.
  bool ScanStacks();
  bool MarkHeap();
  bool ScanRootPages(Marker& marker);
  bool ProcessSpecials();
  bool TryFinishMarking();
  // Returns false if finishing needs more than `work_budget` bytes of marking.
  bool FinishMarking(ScopedPause& pause, std::size_t work_budget);

  Heap& heap_;

  // Written during a pause. The release on each cycle number pairs with its accessor's acquire.
  Atomic<std::uint64_t> started_cycle_{0};
  Atomic<std::uint64_t> marked_cycle_{0};
  Atomic<Nanos> last_start_time_{MonotonicNow()};
  // Any caller of Collect may also reset these two times to 0.
  Atomic<Nanos> next_stack_shrink_time_{0};
  Atomic<Nanos> pause_backoff_end_time_{0};
  Atomic<std::size_t> used_pages_after_sweep_{0};
  std::array<std::size_t, kArenaCount> root_page_counts_{};  // The arenas' sizes at StartMarking.

  Atomic<bool> has_coordinator_{false};
  Atomic<bool> stacks_scanned_{false};  // Only the coordinator writes it.
  // Only the coordinator accesses these.
  StackScanner stack_scanner_;
  std::size_t scanned_stack_bytes_ = 0;
  bool last_pause_failed_ = false;
  MarkStack mark_stack_{};

  // Any thread may access these inside a ScopedAllocationCache or a ScopedPause.
  alignas(kCacheLineSize) std::array<Atomic<std::size_t>, kArenaCount> next_root_page_{};
  Atomic<int> active_marker_count_{0};  // Only a hint for when to attempt the final pause.
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_COLLECTOR_H_
