#include "weft/scheduler/internal/stacks/trim.h"

#include <array>
#include <cstdint>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/safepoint/suspend.h"
#include "weft/scheduler/internal/state/idle_set.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/suspend_parked.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

bool FlushIfIdle(Scheduler& scheduler, Processor& processor) {
  {
    IdleSet::Locked locked(scheduler.idle);
    if (!locked.TakeProcessor(processor)) return false;
    processor.stacks.Flush();
    locked.PutProcessor(processor);
  }
  RecheckIdleWork();  // Another thread may have found no idle processor meanwhile.
  return true;
}

// The allocator cannot trim a stack that is in a cache. Returns whether a processor has yet to
// flush its caches.
bool FlushProcessorCaches(Scheduler& scheduler) {
  static constinit std::array<std::uint64_t, kMaxProcs> switch_count_at_flush{};
  bool is_pending = false;
  for (Processor* processor : scheduler.processors.active()) {
    const std::uint64_t switch_count = processor->switches.count();
    if (switch_count == switch_count_at_flush[processor->id]) continue;
    if (FlushIfIdle(scheduler, *processor)) {
      switch_count_at_flush[processor->id] = switch_count;
    } else {
      processor->stacks.RequestFlush();
      processor->switches.RequestCheck();
      is_pending = true;
    }
  }
  return is_pending;
}

}  // namespace

bool TrimFreeMemory(Nanos now) {
  // There is one scavenger at a time.
  static constinit Nanos next_trim_time = 0;
  if (now < next_trim_time) return true;
  Scheduler& scheduler = GetScheduler();
  bool has_more_work = FlushProcessorCaches(scheduler);
  has_more_work |= scheduler.stack_allocator->Trim();
  scheduler.stack_packer.Trim();
  has_more_work |= scheduler.goroutines.Trim(
      [] { return PollUntil(MonotonicNow() + kSuspendTimeout, &IsSuspensionIdle); });
  has_more_work |= scheduler.processors.join_blocks().Trim([] { return true; });
  scheduler.global_queue.Trim();
  next_trim_time = now + kStackTrimInterval;
  return has_more_work;
}

}  // namespace weft::internal
