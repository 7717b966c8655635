#include "weft/scheduler/world.h"

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/note.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/core/requests.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/safepoint/allocating_stop.h"
#include "weft/scheduler/internal/safepoint/resize.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft {
namespace {

// Much longer than a loaded computer keeps a runnable thread from running.
constexpr Nanos kStopTimeout = 2 * kSecond;

// When SetProcs cannot stop the world, it lets it run for this long, in case the straggler waits
// for a stopped goroutine. It then tries for twice as long as before.
constexpr Nanos kResizeRetryInterval = 100 * kMillisecond;

absl::Status NoRuntimeError() { return absl::FailedPreconditionError("no weft runtime is alive"); }

absl::Status CheckMayStopWorld() {
  if (internal::thread_holds_stop_lock) {
    return absl::FailedPreconditionError("a StopTheWorld callback cannot stop the world again");
  }
  internal::PollRequests(internal::CallKind::kKeepsThread);  // Fatal in a forked child.
  internal::CheckNotOutsideSimulation("stopped the world");
  return absl::OkStatus();
}

std::string DescribeStraggler(const internal::Straggler& straggler) {
  if (straggler.goroutine_id == 0) return "the system did not run one of weft's threads";
  const char* cause =
      "did not take SIGURG: its thread has blocked the signal with a raw system call, is in an "
      "uninterruptible system call, or was not run by the system";
  if (!straggler.is_preemptible) {
    cause = "stayed in a NoPreempt scope";
  } else if (!internal::GetScheduler().preempter->interrupts()) {
    cause = "made no call of weft's, such as PreemptPoint, which cooperative preemption requires";
  }
  return absl::StrCat("goroutine ", straggler.goroutine_id, " ", cause);
}

// Returns the previous count, or nullopt if the world did not stop.
std::optional<int> TrySetProcs(int procs, Nanos timeout) {
  // Resizing takes no lock of libc's, so it does not matter where threads stop.
  internal::StopTheWorldLock lock(internal::StopMode::kAnywhere);
  if (!lock.runtime_alive()) {
    internal::Fatal("SetProcs(%d): %s", procs, NoRuntimeError().ToString().c_str());
  }
  if (!lock.StopAll(timeout)) return std::nullopt;
  const internal::RuntimeScope scope(internal::CallKind::kKeepsThread);
  const int previous_procs = Procs();
  internal::GetScheduler().uses_default_procs.store(false);
  if (internal::GetCurrentSimulator() != nullptr) {
    // A simulation's one processor represents all of them.
    internal::GetScheduler().processors.SetProcs(procs);
  } else {
    internal::ResizeProcessors(procs);
    internal::RecheckIdleWork();
  }
  return previous_procs;
}

}  // namespace

int Procs() {
  const internal::Scheduler* scheduler = internal::GetLiveScheduler();
  return scheduler == nullptr ? 0 : scheduler->processors.procs();
}

int SetProcs(int procs) {
  if (procs < 1 || procs > internal::kMaxProcs) {
    internal::Fatal("SetProcs(%d): the count must be from 1 to %d", procs, internal::kMaxProcs);
  }
  if (const absl::Status status = CheckMayStopWorld(); !status.ok()) {
    internal::Fatal("SetProcs(%d): %s", procs, status.ToString().c_str());
  }
  for (internal::ExponentialBackoff timeout(kResizeRetryInterval, kNever);;) {
    const std::optional<int> previous_procs = TrySetProcs(procs, timeout.NextDelay());
    if (previous_procs.has_value()) return *previous_procs;
    Note().Sleep(MonotonicNow() + kResizeRetryInterval);
  }
}

absl::Status internal::RunWithWorldStopped(absl::FunctionRef<void()> f) {
  if (absl::Status status = CheckMayStopWorld(); !status.ok()) return status;
  AllocatingWorldStop stop;
  switch (stop.Stop(kStopTimeout)) {
    using enum AllocatingWorldStop::Result;
    case kNoRuntime:
      return NoRuntimeError();
    case kThreadRunning:
      return absl::DeadlineExceededError(
          absl::StrCat("the world could not be stopped: ", DescribeStraggler(stop.straggler())));
    case kAllocatorLocked:
      return absl::DeadlineExceededError(
          "the world could not be stopped: a goroutine always held a lock of the memory allocator");
    case kStopped:
      break;
  }
  TsanAcquire(&tsan_all_goroutines);
  f();
  TsanRelease(&tsan_all_stoppers);
  return absl::OkStatus();
}

}  // namespace weft
