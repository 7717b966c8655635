#include "weft/scheduler/internal/task/suspend_parked.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/stack/context.h"

namespace weft::internal {
namespace {

// The number of WithParkedSuspended calls in progress. Each access is an acq_rel read-modify-write,
// so a call either ends before an IsSuspensionIdle that returns true, or begins after it.
constinit std::atomic<int> active_suspension_count{0};

}  // namespace

std::size_t WithParkedSuspended(std::span<Goroutine*> batch, BatchVisitor visit) {
  active_suspension_count.fetch_add(1, std::memory_order_acq_rel);
  const std::span<Goroutine*> flagged = PartitionBatch(batch, [](Goroutine* goroutine) {
    // RecordPool::Trim may zero a dead record, which would clear the flag.
    return goroutine->status() != Status::kDead &&
           (goroutine->slow_path_flags.fetch_or(Goroutine::kScan, std::memory_order_acq_rel) &
            Goroutine::kScan) == 0;
  });
  HeavyFence();
  const std::span<Goroutine*> suspended = PartitionBatch(flagged, [](Goroutine* goroutine) {
    const Status status = goroutine->status();
    const bool is_parked = (status == Status::kWaiting || status == Status::kRunnable) &&
                           goroutine->context.suspended();
    if (!is_parked) goroutine->ClearFlags(Goroutine::kScan);
    return is_parked;
  });
  visit(suspended);
  for (Goroutine* goroutine : suspended) goroutine->ClearFlags(Goroutine::kScan);
  active_suspension_count.fetch_sub(1, std::memory_order_acq_rel);
  return suspended.size();
}

void ForEachParkedBatch(const GoroutinePool& pool, BatchVisitor visit) {
  const ScopedTsanIgnoreAccesses tsan_ignore;  // Suspension orders the accesses to goroutines.
  std::array<Goroutine*, 256> batch;
  std::size_t size = 0;
  pool.ForEach([&](Goroutine& goroutine) {
    if (!goroutine.IsAlive() || !goroutine.has_run()) return;
    batch[size++] = &goroutine;
    if (size == batch.size()) WithParkedSuspended({batch.data(), std::exchange(size, 0)}, visit);
  });
  WithParkedSuspended({batch.data(), size}, visit);
}

bool IsSuspensionIdle() {
  return active_suspension_count.fetch_add(0, std::memory_order_acq_rel) == 0;
}

}  // namespace weft::internal
