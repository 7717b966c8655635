// Installs this package as the scheduler's observer in every program that links it.

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/environment.h"
#include "weft/base/fatal.h"
#include "weft/debug/internal/crash_dump.h"
#include "weft/debug/internal/deadlock.h"
#include "weft/debug/internal/debug_settings.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/profile/cpu_sampler.h"
#include "weft/debug/internal/profile/profile_exit.h"
#include "weft/debug/internal/sched_trace.h"
#include "weft/debug/internal/threads.h"
#include "weft/debug/internal/trace/trace_session.h"
#include "weft/debug/profile.h"
#include "weft/debug/trace.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal {
namespace {

// These are written before a runtime's threads start, and belong to sysmon from then on.
constinit SchedTrace sched_trace;
constinit bool reports_deadlock = false;
constinit bool reports_abandoned_wait = false;
// No event reports the exit of the last user thread, so an inconclusive check is repeated.
constinit ExponentialBackoff deadlock_recheck_backoff(20 * kMillisecond, kSecond);

// One trace covers the whole process, whatever its number of runtimes.
void StartTraceFromEnvironment(const DebugSettings& settings) {
  static constinit bool started = false;
  const std::string_view path = GetEnvironmentVariable("WEFT_TRACE");
  if (path.empty() || std::exchange(started, true)) return;
  TraceOptions options;
  if (settings.tracebuffer != 0) {
    options.buffer_bytes = static_cast<std::size_t>(settings.tracebuffer) << 20;
  }
  const absl::Status status = StartTrace(path, options);
  if (!status.ok()) Fatal("WEFT_TRACE: %s", std::string(status.message()).c_str());
}

void StartProfileFromEnvironment() {
  static constinit bool started = false;
  const std::string_view path = GetEnvironmentVariable("WEFT_CPU_PROFILE");
  if (path.empty() || std::exchange(started, true)) return;
  const absl::Status status = StartProfile(ProfileKind::kCpu, path);
  if (!status.ok()) Fatal("WEFT_CPU_PROFILE: %s", std::string(status.message()).c_str());
}

// Events stop first, so that they do not overwrite those that led to the crash.
constexpr CrashHooks kCrashHooks = {.before_dump = &StopSendingEvents,
                                    .after_dump = &WriteTraceAtCrash};

void OnStart(bool caller_waits) {
  const absl::StatusOr<DebugSettings> settings =
      ParseDebugSettings(GetEnvironmentVariable("WEFT_DEBUG"));
  if (!settings.ok()) Fatal("WEFT_DEBUG: %s", std::string(settings.status().message()).c_str());
  sched_trace = SchedTrace(MonotonicNow(), settings->schedtrace * kMillisecond);
  // The thread that owns a weft::Runtime can wake a goroutine at any time.
  reports_deadlock = caller_waits && settings->deadlock != 0;
  reports_abandoned_wait = settings->deadlock != 0;
  InstallCrashHandlers(/*enable_dumps=*/settings->crashdump != 0, kCrashHooks);
  StartTraceFromEnvironment(*settings);
  StartProfileFromEnvironment();
}

void OnThreadStart(bool is_machine, const void* stack_top) {
  RegisterRuntimeThread(stack_top);
  if (is_machine) AddMachineToCpuSampler();
}

void OnThreadExit() {
  RemoveThreadFromCpuSampler();
  UnregisterRuntimeThread();
}

void OnTick(Nanos now) {
  sched_trace.PrintIfDue(now);
  deadlock_recheck_backoff.Reset();
}

Nanos OnIdle() {
  const Nanos now = MonotonicNow();
  sched_trace.PrintIfDue(now);
  switch (reports_deadlock ? CheckForDeadlock() : DeadlockStatus::kNotDeadlocked) {
    case DeadlockStatus::kNotDeadlocked:
      return sched_trace.next_print_time();
    case DeadlockStatus::kInconclusive:
      return std::min(sched_trace.next_print_time(), now + deadlock_recheck_backoff.NextDelay());
    case DeadlockStatus::kDeadlocked:
      StopProfilesAtExit();
      FatalWithoutCallerStack("all goroutines are asleep - deadlock!");
  }
  std::unreachable();
}

void OnAbandonedWait() {
  if (!reports_abandoned_wait) return;
  StopProfilesAtExit();
  Fatal(
      "deadlock: the only thread waits for a WaitGroup, Group or Future, but the runtime has ended "
      "and abandoned its goroutines; wait before Run returns or the weft::Runtime is destroyed");
}

void OnExit() {
  WaitForCrashingThread();
  StopProfilesAtExit();
  StopTraceSessionAtExit();
}

// The priority makes this run before the constructor of a global weft::Runtime.
[[gnu::constructor(102)]] void InstallObserver() {
  if (std::exchange(observer.is_installed, true)) return;
  observer.on_start = &OnStart;
  observer.on_thread_start = &OnThreadStart;
  observer.on_thread_exit = &OnThreadExit;
  observer.on_tick = &OnTick;
  observer.on_idle = &OnIdle;
  observer.on_abandoned_wait = &OnAbandonedWait;
  std::atexit(&OnExit);
  std::at_quick_exit(&OnExit);
}

}  // namespace
}  // namespace weft::internal
