#include "weft/gc/internal/background_work.h"

#include <cstdint>
#include <utility>

#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/try_spawn.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/world.h"

namespace weft::internal::heap {
namespace {

constexpr int kProcsPerWorker = 4;
// How long a worker runs before it checks whether another goroutine needs its processor.
constexpr Nanos kWorkerTimeSlice = 250 * kMicrosecond;
// How long a worker sleeps when other threads hold all the remaining work.
constexpr Nanos kWorkerIdleSleep = 100 * kMicrosecond;

bool IsCurrentProcessorContended() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  return IsProcessorContended(scope.thread());
}

// Uses the fraction `utilization` of a contended processor, and all of an uncontended one.
void RunWorker(Heap& heap, std::uint64_t cycle, double utilization) {
  Collector& collector = heap.collector;
  Nanos slice_start_time = MonotonicNow();
  while (collector.started_cycle() == cycle && !IsRuntimeShuttingDown()) {
    const bool is_active = collector.IsCycleActive(cycle);
    // Sweeping a span frees more after its destructors have run, so a backlog ends the worker.
    if (!is_active && (heap.destructors.is_backlogged() || !collector.RunSweepStep())) return;
    if (is_active && !collector.RunCycleStep()) {
      SleepFor(kWorkerIdleSleep, WaitReason::kGcWorkerIdle);
    } else if (MonotonicNow() - slice_start_time < kWorkerTimeSlice) {
      continue;
    } else if (utilization < 1 && IsCurrentProcessorContended()) {
      SleepFor(static_cast<Nanos>(kWorkerTimeSlice * (1 - utilization) / utilization),
               WaitReason::kGcWorkerIdle);
    } else {
      PollRequests(CallKind::kMayWait);
    }
    slice_start_time = MonotonicNow();
  }
}

// A named closure type, by which IsWorker recognizes a worker.
struct WorkerClosure {
  void operator()() const { RunWorker(*heap, cycle, utilization); }

  Heap* heap;
  std::uint64_t cycle;
  double utilization;
};

}  // namespace

bool IsWorker(const Goroutine& goroutine) {
  return goroutine.entry == &InvokeClosure<WorkerClosure>;
}

void StartWorkers(Heap& heap) {
  const int procs = Procs();
  if (procs == 0) return;
  const int worker_count = RoundUp(procs, kProcsPerWorker) / kProcsPerWorker;
  const double utilization = static_cast<double>(procs) / (kProcsPerWorker * worker_count);
  TrySpawnGoroutines("gc worker", worker_count,
                     WorkerClosure{&heap, heap.collector.started_cycle(), utilization});
}

void ReleaseColdPages(Heap& heap) {
  for (std::size_t arena = 0; arena < kArenaCount; ++arena) {
    std::size_t start_page = 0;
    do {
      const RuntimeScope scope(CallKind::kKeepsThread);
      start_page = heap.spans.ReleaseColdRange(arena, start_page);
    } while (start_page != 0);
  }
  const RuntimeScope scope(CallKind::kKeepsThread);
  heap.spans.AgeFreePages();
}

bool RunPeriodicMaintenance(Nanos now) {
  // Only the scavenger calls this function, and at most one scavenger exists at a time.
  static constinit std::pair<std::uint64_t, std::int64_t> last_progress;

  Heap& heap = GetHeap();
  Collector& collector = heap.collector;
  const gc::Settings settings = GetSettings(heap);
  const bool may_force_cycle =
      settings.growth_percent != gc::Settings::kOff && heap.spans.used_pages() != 0;
  const std::pair progress(collector.started_cycle(), heap.pacer.scan_work());
  const bool is_stalled = std::exchange(last_progress, progress) == progress;
  if (collector.IsCycleActive(progress.first)) {
    if (is_stalled) StartWorkers(heap);
  } else if (may_force_cycle &&
             now - collector.last_start_time() >= settings.force_period.count()) {
    collector.TryStartCycle(settings.mode);
  } else if (is_stalled) {
    heap.destructors.StartRunners();
    while (collector.RunSweepStep()) {
    }
  }
  ReleaseColdPages(heap);
  const RuntimeScope scope(CallKind::kKeepsThread);
  return may_force_cycle || collector.is_marking() || !heap.spans.is_sweep_done() ||
         heap.destructors.queued_count() != 0 || heap.spans.GetIdlePageCount() != 0;
}

}  // namespace weft::internal::heap
