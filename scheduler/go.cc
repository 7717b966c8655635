#include "weft/scheduler/go.h"

#include <algorithm>
#include <cstdint>

#include "weft/base/time.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go_options.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"

namespace weft {

void Sleep(AnyDuration duration) {
  internal::SleepFor(duration.nanos(), internal::WaitReason::kSleep);
}

std::int64_t NumGoroutines() {
  const internal::Scheduler* scheduler = internal::GetLiveScheduler();
  if (scheduler == nullptr) return 0;
  // The counters are read one after another, so an exit may be seen without its start.
  const std::int64_t min_count = internal::CurrentGoroutine() == nullptr ? 0 : 1;
  return std::max(scheduler->processors.CountGoroutines(), min_count);
}

Priority GetPriority() {
  const internal::Goroutine* goroutine = internal::CurrentGoroutine();
  return goroutine == nullptr ? Priority::kNormal : internal::ToPriority(goroutine->level());
}

std::uint64_t GoroutineId() {
  const internal::Goroutine* goroutine = internal::CurrentGoroutine();
  return goroutine == nullptr ? 0 : goroutine->id;
}

}  // namespace weft
