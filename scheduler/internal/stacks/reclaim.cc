#include "weft/scheduler/internal/stacks/reclaim.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/internal/safepoint/suspend.h"
#include "weft/scheduler/internal/stacks/live_stack.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/stack/packer.h"

namespace weft::internal {
namespace {

// Large enough to amortize a fence and system calls, and small enough to resume in a millisecond.
constexpr std::size_t kBatchSize = 256;

// Leaves time for the scavenger's other tasks.
constexpr int kMaxConsecutiveScans = 4;

constexpr std::uint32_t kReclaimedBit = 1;  // Of Goroutine::wait_stamp.

// Returns when the goroutine's wait was first seen, or kNever if it has no wait left to reclaim.
Nanos ObserveWait(Goroutine& goroutine, Nanos now) {
  if (goroutine.status() != Status::kWaiting || !goroutine.has_run()) return kNever;
  const std::uint32_t stamp = goroutine.wait_stamp.load(std::memory_order_relaxed);
  if (stamp != 0) return (stamp & kReclaimedBit) != 0 ? kNever : goroutine.GetWaitStartTime();
  // It is rounded up, so that a wait never appears longer than it is.
  goroutine.wait_stamp.store(((now >> Goroutine::kWaitStampShift) + 1) << 1,
                             std::memory_order_relaxed);
  return now;
}

// `goroutine` is suspended, in a long wait.
bool MayPack(const Goroutine& goroutine) {
  // A locked goroutine stores its machine in the union with `packed`, until it is woken.
  return goroutine.private_stack &&
         !goroutine.HasFlags(Goroutine::kLockedToThread | Goroutine::kPacked) &&
         goroutine.status() == Status::kWaiting && !goroutine.moving_closure &&
         goroutine.waits_off_stack.load(std::memory_order_relaxed) &&
         GetInnermostSegment(goroutine) == nullptr;
}

void PackSuspendedStacks(std::span<Goroutine* const> goroutines) {
  StackPacker& packer = GetScheduler().stack_packer;
  if (!packer.available()) return;
  std::array<PackRequest, kBatchSize> requests;
  std::size_t count = 0;
  for (Goroutine* goroutine : goroutines) {
    if (!MayPack(*goroutine)) continue;
    if (goroutine->cold_data != nullptr) {
      goroutine->cold_data->peak_stack_bytes = GetPeakStackBytes(*goroutine);
    }
    requests[count++] = {
        .stack = goroutine->stack,
        .stack_pointer = goroutine->context.stack_pointer.load(std::memory_order_relaxed),
        .packed = std::construct_at(&goroutine->packed),
        .owner = goroutine};
  }
  const std::span<PackRequest> batch(requests.data(), count);
  packer.Pack(batch);
  for (const PackRequest& request : batch) {
    if (*request.packed) static_cast<Goroutine*>(request.owner)->SetFlags(Goroutine::kPacked);
  }
}

void ReclaimBatch(std::span<Goroutine*> batch, Nanos now) {
  if (batch.empty() || GetScheduler().is_shutting_down()) return;
  WithParkedSuspended(batch, [now](std::span<Goroutine* const> suspended) {
    std::array<Goroutine*, kBatchSize> long_waiters;
    std::size_t count = 0;
    for (Goroutine* goroutine : suspended) {
      const Nanos start_time = ObserveWait(*goroutine, now);  // It may be in another wait by now.
      if (now - start_time < kLongWaitThreshold) continue;
      goroutine->wait_stamp.fetch_or(kReclaimedBit, std::memory_order_relaxed);
      long_waiters[count++] = goroutine;
    }
    PackSuspendedStacks({long_waiters.data(), count});
    ShrinkSuspendedStacks(suspended);
    ExcludeUnusedPagesFromCoreDump({long_waiters.data(), count});
  });
}

struct ScanStats {
  std::size_t record_count = 0;
  std::size_t unreclaimed_wait_count = 0;
  std::size_t long_wait_count = 0;
};

ScanStats ScanGoroutines(Nanos now, bool include_short_waits) {
  const ScopedTsanIgnoreAccesses tsan_ignore;  // Suspension orders the accesses to goroutines.
  std::array<Goroutine*, kBatchSize> batch;
  std::size_t size = 0;
  ScanStats stats;
  GetScheduler().goroutines.ForEach([&](Goroutine& goroutine) {
    ++stats.record_count;
    const Nanos start_time = ObserveWait(goroutine, now);
    if (start_time == kNever) return;
    ++stats.unreclaimed_wait_count;
    const bool is_long = now - start_time >= kLongWaitThreshold;
    if (!is_long && !include_short_waits) return;
    stats.long_wait_count += is_long ? 1 : 0;
    batch[size++] = &goroutine;
    if (size < kBatchSize) return;
    ReclaimBatch({batch.data(), std::exchange(size, 0)}, now);
    now = MonotonicNow();
  });
  ReclaimBatch({batch.data(), size}, now);
  return stats;
}

}  // namespace

bool ReclaimParkedStacks(Nanos now) {
  // There is one scavenger at a time.
  static constinit Nanos next_scan_time = 0;
  static constinit Nanos last_full_scan_time = 0;
  static constinit Nanos record_count = 0;
  if (now < next_scan_time) return true;

  if (last_full_scan_time == 0) last_full_scan_time = now;
  const bool is_full_scan = now - last_full_scan_time >=
                            std::max(kFullScanInterval, record_count * kFullScanDelayPerRecord);
  if (is_full_scan) last_full_scan_time = now;
  ScanStats stats = ScanGoroutines(now, is_full_scan);
  // While one part of a burst is reclaimed, more of its waits become long.
  for (int scan_count = 1;
       scan_count < kMaxConsecutiveScans && stats.long_wait_count > stats.record_count / 16;
       ++scan_count) {
    stats = ScanGoroutines(MonotonicNow(), /*include_short_waits=*/false);
  }
  record_count = static_cast<Nanos>(stats.record_count);
  next_scan_time = now + (record_count * kScanDelayPerRecord);
  return stats.unreclaimed_wait_count != 0;
}

}  // namespace weft::internal
