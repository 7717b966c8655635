#include "weft/gc/internal/collector.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "weft/gc/internal/background_work.h"
#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/telemetry.h"
#include "weft/gc/internal/verify.h"
#include "weft/gc/internal/write_barrier.h"
#include "weft/preempt/no_interrupt_scope.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go.h"

namespace weft::internal::heap {

constinit WriteBarrier write_barrier;
constinit char last_use_token = 0;
constinit char reuse_token = 0;

namespace {

// A step takes some tens of microseconds, because a world stop may have to wait for it.
constexpr std::size_t kMarkBytesPerStep = 32 << 10;
constexpr std::size_t kRootPagesPerStep = 16;
constexpr int kSweptSpansPerStep = 16;
// Maximum bytes of remaining gray objects that the final pause scans before it restarts the world.
constexpr std::size_t kFinalPauseMarkBytes = 8 << 10;
// The cost of suspending a batch of goroutines, in equivalent bytes scanned.
constexpr std::size_t kWorkPerStackBatch = 16 << 10;

// Cycles can be so frequent that shrinking stacks in each one would only cause page faults.
constexpr Nanos kStackShrinkInterval = kSecond;
// A failed pause suspends every other goroutine for as long as it waits for the one that does not
// stop, so the collector waits this long after consecutive failures.
constexpr Nanos kPauseBackoff = 900 * kMillisecond;

// The delay between the steps of a caller that may have to wait for another thread's step.
class StepBackoff {
 public:
  void Wait(bool made_progress) {
    constexpr int kMaxYields = 16;
    idle_step_count_ = made_progress ? 0 : idle_step_count_ + 1;
    if (idle_step_count_ > kMaxYields) {
      SleepFor(50 * kMicrosecond, WaitReason::kGcCycleWait);
    } else if (idle_step_count_ > 0) {
      Yield();
    } else {
      PollRequests(CallKind::kMayWait);
    }
  }

 private:
  int idle_step_count_ = 0;
};

// A plain thread sleeps instead, because it has no processor to yield and could allocate objects
// faster than their destructors run.
void YieldToDestructors(ObjectKind allocated_kind) {
  if (CurrentGoroutine() != nullptr) {
    Yield();
  } else if (allocated_kind == ObjectKind::kDestructible) {
    Sleep(Duration(kMillisecond));
  }
}

}  // namespace

// Tries to make the caller the coordinator for a scope. It disables preemption, because a preempted
// coordinator would stall the cycle.
class Collector::CoordinatorTryLock {
 public:
  explicit CoordinatorTryLock(Collector& collector)
      : has_coordinator_(collector.has_coordinator_),
        // The acquire pairs with the release in the previous coordinator's destructor.
        acquired_(!has_coordinator_.load(std::memory_order_relaxed) &&
                  !has_coordinator_.exchange(true, std::memory_order_acquire)) {}
  CoordinatorTryLock(const CoordinatorTryLock&) = delete;
  CoordinatorTryLock& operator=(const CoordinatorTryLock&) = delete;
  ~CoordinatorTryLock() {
    if (acquired_) has_coordinator_.store(false, std::memory_order_release);
  }

  bool acquired() const { return acquired_; }

 private:
  const NoInterruptScope no_interrupts_;
  const ScopedTsanIgnoreAccesses tsan_ignore_;
  Atomic<bool>& has_coordinator_;
  const bool acquired_;
};

bool Collector::IsCycleActive(std::uint64_t cycle) const {
  return marked_cycle() < cycle || (started_cycle() == cycle && heap_.spans.has_pending_specials());
}

bool Collector::TryStartCycle(gc::Mode mode) {
  const std::uint64_t last_cycle = started_cycle();
  if (IsCycleActive(last_cycle)) return false;
  while (RunSweepStep()) {
  }
  {
    const CoordinatorTryLock coordinator(*this);
    if (!coordinator.acquired() || started_cycle() != last_cycle) return false;
    if (!RunInitialPause(mode)) return false;
    if (!is_marking()) TraceCycle(heap_);
  }
  if (mode != gc::Mode::kForceBlock) StartWorkers(heap_);
  if (!IsCycleActive(last_cycle + 1)) heap_.destructors.StartRunners();
  return true;
}

bool Collector::RunInitialPause(gc::Mode mode) {
  if (IsInPauseBackoff()) return false;
  ScopedPause pause(heap_);
  if (!RecordPauseResult(pause)) return false;
  StartMarking(pause);
  if (mode != gc::Mode::kBackground) {
    while (!stack_scanner_.done()) ScanStackBatch(pause.lock());
    while (!FinishMarking(pause, SIZE_MAX)) {
    }
  }
  if (mode == gc::Mode::kForceBlock) {
    while (heap_.spans.ProcessSpecialsOfOneSpan(heap_.destructors) || heap_.spans.SweepOneSpan()) {
    }
    used_pages_after_sweep_.store(heap_.spans.used_pages(), std::memory_order_relaxed);
  }
  return true;
}

bool Collector::IsInPauseBackoff() const {
  return MonotonicNow() < pause_backoff_end_time_.load(std::memory_order_relaxed);
}

bool Collector::RecordPauseResult(const ScopedPause& pause) {
  const bool failed = !pause.world_stopped();
  // A single failure may only mean that the kernel was slow to schedule a thread.
  if (std::exchange(last_pause_failed_, failed) && failed) {
    pause_backoff_end_time_.store(MonotonicNow() + kPauseBackoff, std::memory_order_relaxed);
  }
  return !failed;
}

void Collector::StartMarking(ScopedPause& pause) {
  WEFT_CHECK(heap_.spans.is_sweep_done());
  pause.FlushAllocationCaches();
  heap_.pacer.StartMarking();
  const Nanos now = MonotonicNow();
  const bool shrink_stacks = now >= next_stack_shrink_time_.load(std::memory_order_relaxed);
  if (shrink_stacks) {
    next_stack_shrink_time_.store(now + kStackShrinkInterval, std::memory_order_relaxed);
  }
  stack_scanner_.Restart(shrink_stacks);
  scanned_stack_bytes_ = 0;
  stacks_scanned_.store(false, std::memory_order_relaxed);
  for (std::size_t arena = 0; arena < kArenaCount; ++arena) {
    root_page_counts_[arena] = heap_.spans.GetArenaPageCount(arena);
    next_root_page_[arena].store(0, std::memory_order_relaxed);
  }
  heap_.spans.FlipColors();
  heap_.gray_set.EnableBarrier(FlipColor(heap_.spans.black()));
  last_start_time_.store(now, std::memory_order_relaxed);
  started_cycle_.fetch_add(1, std::memory_order_release);
}

bool Collector::RunCycleStep() {
  if (!is_marking()) return ProcessSpecials();
  return ScanStacks() || MarkHeap() || TryFinishMarking();
}

bool Collector::ScanStacks() {
  if (stacks_scanned_.load(std::memory_order_relaxed)) return false;
  const CoordinatorTryLock coordinator(*this);
  if (!coordinator.acquired() || !is_marking() || stack_scanner_.done()) return false;
  StopTheWorldLock lock(StopMode::kAnywhere);
  ScanStackBatch(lock);
  return true;
}

void Collector::ScanStackBatch(StopTheWorldLock& lock) {
  Marker marker(heap_.gray_set, mark_stack_, heap_.spans.black());
  stack_scanner_.VisitBatch(
      lock, [&](std::span<const Word> words, bool /*in_place*/) { marker.ScanWords(words); });
  scanned_stack_bytes_ += marker.scan_work();
  heap_.pacer.AddScanWork(marker.scan_work() + kWorkPerStackBatch);
  stacks_scanned_.store(stack_scanner_.done(), std::memory_order_relaxed);
}

bool Collector::MarkHeap() {
  const ScopedAllocationCache scope(heap_.caches);
  if (!is_marking()) return false;
  active_marker_count_.fetch_add(1, std::memory_order_relaxed);
  bool made_progress = false;
  {
    Marker marker(heap_.gray_set, scope.cache().mark_stack(), heap_.spans.black());
    while (marker.scan_work() < kMarkBytesPerStep && ScanRootPages(marker)) made_progress = true;
    marker.Drain(kMarkBytesPerStep);
    made_progress |= marker.scan_work() != 0;
    heap_.pacer.AddScanWork(marker.scan_work());
  }
  active_marker_count_.fetch_sub(1, std::memory_order_release);  // Pairs with TryFinishMarking.
  return made_progress;
}

bool Collector::ScanRootPages(Marker& marker) {
  for (std::size_t arena = 0; arena < kArenaCount; ++arena) {
    Atomic<std::size_t>& next_page = next_root_page_[arena];
    if (next_page.load(std::memory_order_relaxed) >= root_page_counts_[arena]) continue;
    const std::size_t begin = next_page.fetch_add(kRootPagesPerStep, std::memory_order_relaxed);
    const std::size_t end = std::min(begin + kRootPagesPerStep, root_page_counts_[arena]);
    for (std::size_t page = begin; page < end; ++page) {
      marker.ScanRoots(page_map.spans[(arena * kPagesPerArena) + page]);
    }
    return true;
  }
  return false;
}

bool Collector::TryFinishMarking() {
  if (active_marker_count_.load(std::memory_order_acquire) != 0 || !heap_.gray_set.empty()) {
    return false;
  }
  std::uint64_t cycle = 0;
  {
    const CoordinatorTryLock coordinator(*this);
    if (!coordinator.acquired() || !is_marking() || !stack_scanner_.done() || IsInPauseBackoff()) {
      return false;
    }
    if (ScopedPause pause(heap_);
        !RecordPauseResult(pause) || !FinishMarking(pause, kFinalPauseMarkBytes)) {
      return false;
    }
    TraceCycle(heap_);
    cycle = started_cycle();
  }
  if (!IsCycleActive(cycle)) heap_.destructors.StartRunners();
  return true;
}

bool Collector::FinishMarking(ScopedPause& pause, std::size_t work_budget) {
  {
    Marker marker(heap_.gray_set, mark_stack_, heap_.spans.black());
    while (ScanRootPages(marker)) {
    }
    marker.Drain(work_budget);
    heap_.pacer.AddScanWork(marker.scan_work());
  }
  const std::optional<std::size_t> marked_bytes = heap_.gray_set.TryDisableBarrier();
  if (!marked_bytes) return false;
  pause.FlushAllocationCaches();
  if (heap_.pacer.settings().verify) VerifyMarks(heap_, pause);
  heap_.pacer.FinishMarking(*marked_bytes, scanned_stack_bytes_);
  AnnotateEndOfMarking();
  heap_.spans.StartSweep();
  marked_cycle_.fetch_add(1, std::memory_order_release);
  return true;
}

bool Collector::ProcessSpecials() {
  if (!heap_.spans.has_pending_specials()) return false;
  {
    const ScopedAllocationCache scope(heap_.caches);
    if (!heap_.spans.ProcessSpecialsOfOneSpan(heap_.destructors)) return false;
  }
  if (!heap_.spans.has_pending_specials()) heap_.destructors.StartRunners();
  return true;
}

bool Collector::RunSweepStep() {
  if (heap_.spans.is_sweep_done()) return false;
  const ScopedAllocationCache scope(heap_.caches);
  int swept_count = 0;
  while (swept_count < kSweptSpansPerStep && heap_.spans.SweepOneSpan()) ++swept_count;
  return swept_count != 0;
}

std::size_t Collector::Collect(gc::Mode mode) {
  StepBackoff backoff;
  next_stack_shrink_time_.store(0, std::memory_order_relaxed);
  pause_backoff_end_time_.store(0, std::memory_order_relaxed);
  // In kBackground mode, a cycle that another thread starts also satisfies this call. The other
  // modes must start their own, to stop the world for it.
  std::uint64_t cycle = started_cycle() + 1;
  while (!TryStartCycle(mode) && (mode != gc::Mode::kBackground || started_cycle() < cycle)) {
    backoff.Wait(RunCycleStep());
    if (mode != gc::Mode::kBackground) cycle = started_cycle() + 1;
  }
  while (IsCycleActive(cycle)) backoff.Wait(RunCycleStep());
  while (started_cycle() == cycle && !heap_.spans.is_sweep_done()) backoff.Wait(RunSweepStep());
  // The coordinator that finished marking may not have recorded its pause yet. The acquire pairs
  // with the release in ~CoordinatorTryLock.
  while (has_coordinator_.load(std::memory_order_acquire) && started_cycle() == cycle) {
    backoff.Wait(/*made_progress=*/false);
  }
  return mode == gc::Mode::kForceBlock ? used_pages_after_sweep_.load(std::memory_order_relaxed)
                                       : heap_.spans.used_pages();
}

void Collector::AssistAllocation(std::size_t bytes, ObjectKind kind) {
  if (!CanWait()) return;
  Pacer& pacer = heap_.pacer;
  if (!is_marking()) {
    // No span can be swept until all specials are processed, so the heap grows until then.
    constexpr std::size_t kSpansPerAllocatedPage = 32;
    const std::size_t max_span_count = kSpansPerAllocatedPage * (1 + (bytes / kPageBytes));
    for (std::size_t i = 0; i < max_span_count && ProcessSpecials();) ++i;
    if (heap_.destructors.is_backlogged()) YieldToDestructors(kind);
    if (!pacer.reached_trigger()) return;
    if (!TryStartCycle(GetSettings(heap_).mode) && pacer.reached_goal()) Yield();
    if (!is_marking()) return;
  }
  std::int64_t target_work = 0;
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    target_work = pacer.scan_work() + pacer.ComputeAssistWork(bytes);
  }
  const std::uint64_t cycle = started_cycle();
  while (marked_cycle() < cycle && pacer.scan_work() < target_work) {
    if (RunCycleStep()) continue;
    if (pacer.reached_goal()) Yield();
    return;
  }
}

}  // namespace weft::internal::heap
