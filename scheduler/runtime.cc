#include "weft/scheduler/runtime.h"

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/note.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/lifecycle/exit.h"
#include "weft/scheduler/internal/lifecycle/shutdown.h"
#include "weft/scheduler/internal/lifecycle/startup.h"
#include "weft/scheduler/internal/lifecycle/threads.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/options.h"

namespace weft {
namespace internal {

namespace {

// Held during StartRuntime, so that no other start follows EnsureRuntime's test of `has_owner`.
constinit std::mutex start_mutex;

// The threads of the runtime that EnsureRuntime started, or null. Guarded by `start_mutex`.
constinit RuntimeThreads* permanent_threads = nullptr;

// Starts a runtime for Main, Run or Runtime.
std::unique_ptr<RuntimeThreads> StartOwnedRuntime(const Options& options, bool caller_waits) {
  PollRequests(CallKind::kKeepsThread);  // Fatal in a forked child, where the mutex may be locked.
  const std::lock_guard lock(start_mutex);
  if (permanent_threads != nullptr) {
    Fatal(
        "weft::EnsureRuntime has already started the process's runtime; start Main, Run or Runtime "
        "before the first call into a library that uses weft, or call EnsureRuntime instead");
  }
  return StartRuntime(options, caller_waits);
}

// Returns false if another runtime is starting or ending.
bool TryEnsureRuntime(const Options& options) {
  if (const Scheduler* scheduler = global_scheduler.load(std::memory_order_acquire)) {
    const Phase phase = scheduler->phase.load(std::memory_order_acquire);
    if (phase == Phase::kRunning || phase == Phase::kExiting) return true;
  }
  // A runtime that is ending waits for this goroutine.
  if (CurrentGoroutine() != nullptr) return true;
  PollRequests(CallKind::kKeepsThread);
  const std::lock_guard lock(start_mutex);
  if (GetOrCreateScheduler().has_owner.load()) return false;
  permanent_threads = StartRuntime(options, /*caller_waits=*/false).release();
  return true;
}

// Starts a runtime, and returns its threads once `main` has returned and shutdown has begun.
std::unique_ptr<RuntimeThreads> RunMainGoroutine(const Options& options,
                                                 absl::FunctionRef<void()> main,
                                                 void (*before_shutdown)()) {
  std::unique_ptr<RuntimeThreads> threads = StartOwnedRuntime(options, /*caller_waits=*/true);
  Note main_returned;
  Go(GetMainGoOptions(options), [&] {
    main();
    DestroyLocals(*CurrentGoroutine());  // Before shutdown, because their destructors may wait.
    before_shutdown();
    BeginShutdown();
    main_returned.Wake();
  });
  main_returned.Sleep();
  return threads;
}

}  // namespace

void RunMain(const Options& options, absl::FunctionRef<void()> main) {
  ShutDownRuntime(RunMainGoroutine(options, main, [] {}));
}

void RunMainAndExit(const Options& options, absl::FunctionRef<int()> main) {
  int status = 0;
  const std::unique_ptr<RuntimeThreads> threads =
      RunMainGoroutine(options, [&] { status = main(); }, &FlushOutput);
  StopGoroutinesAndExit(status);
}

}  // namespace internal

Runtime::Runtime(const Options& options)
    : threads_(internal::StartOwnedRuntime(options, /*caller_waits=*/false).release()) {}

Runtime::~Runtime() {
  if (internal::CurrentGoroutine() != nullptr) {
    // A static Runtime is destroyed when a goroutine calls exit, and ends with the process.
    if (CurrentThread().exiting.load(std::memory_order_relaxed)) return;
    internal::Fatal("a weft::Runtime was destroyed on one of its own goroutines");
  }
  internal::PollRequests(internal::CallKind::kKeepsThread);  // Fatal in a forked child.
  internal::ShutDownRuntime(std::unique_ptr<internal::RuntimeThreads>(threads_));
}

void EnsureRuntime(const Options& options) {
  internal::PollUntil(kNever, [&] { return internal::TryEnsureRuntime(options); });
}

}  // namespace weft
