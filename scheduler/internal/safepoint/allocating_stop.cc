#include "weft/scheduler/internal/safepoint/allocating_stop.h"

#include <algorithm>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/safepoint/allocator_probe.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"

namespace weft::internal {
namespace {

// How long a thread has at first to reach a safepoint, where it holds none of libc's locks.
constexpr Nanos kMinSafepointTimeout = 100 * kMillisecond;

// Long enough for glibc to walk the free lists of a very large heap.
constexpr Nanos kProbeTimeout = 10 * kSecond;

// Limits the part of the timeout that one attempt uses, so that an attempt during which the process
// was suspended is followed by others.
constexpr Nanos kMaxAttemptTime = 400 * kMillisecond;

}  // namespace

AllocatingWorldStop::Result AllocatingWorldStop::Stop(Nanos timeout) {
  const Result result = RetryStop(timeout);
  if (result != Result::kStopped) Restart();
  return result;
}

AllocatingWorldStop::Result AllocatingWorldStop::RetryStop(Nanos timeout) {
  // The first attempt accepts only safepoints, so with libc's allocator it needs no probe.
  if (IsMallocReplaced() && GetCurrentSimulator() == nullptr) probe_.emplace();
  Result result = TryStop(std::min(timeout, kMinSafepointTimeout), kNever);
  if (result == Result::kThreadRunning && timeout <= kMinSafepointTimeout) return result;

  Nanos safepoint_timeout = kMinSafepointTimeout;
  for (Nanos elapsed_time = 0; result != Result::kStopped;) {
    if (result == Result::kNoRuntime || elapsed_time >= timeout) return result;
    const Nanos start_time = MonotonicNow();
    Restart();
    probe_.emplace();
    result = TryStop(timeout, safepoint_timeout);
    if (result == Result::kThreadRunning) return result;
    const Nanos attempt_time = MonotonicNow() - start_time;
    elapsed_time += std::min(attempt_time, kMaxAttemptTime);
    // A thread that is nearly always inside malloc needs longer to be found at a safepoint.
    if (attempt_time >= safepoint_timeout && 2 * safepoint_timeout < timeout)
      safepoint_timeout *= 2;
  }
  return result;
}

AllocatingWorldStop::Result AllocatingWorldStop::TryStop(Nanos timeout, Nanos safepoint_timeout) {
  AllocatorProbe* const probe = probe_.has_value() && probe_->started() ? &*probe_ : nullptr;
  StopTheWorldLock& lock = lock_.emplace(StopMode::kAtSafepoints);
  if (!lock.runtime_alive()) return Result::kNoRuntime;
  if (!lock.StopAll(timeout, probe != nullptr ? safepoint_timeout : kNever)) {
    straggler_ = lock.straggler();
    return Result::kThreadRunning;
  }
  return probe == nullptr || probe->AreAllLocksFree(MonotonicNow() + kProbeTimeout)
             ? Result::kStopped
             : Result::kAllocatorLocked;
}

void AllocatingWorldStop::Restart() {
  lock_.reset();
  probe_.reset();  // Waits until the holder of an allocator lock has released it.
}

}  // namespace weft::internal
