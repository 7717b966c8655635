// Inspecting the runtime and its goroutines from outside: the StopTheWorldLock, suspension, access
// to stacks, and snapshots of the scheduler's state. None of it allocates.

#ifndef WEFT_SCHEDULER_EXTENSION_INSPECT_H_
#define WEFT_SCHEDULER_EXTENSION_INSPECT_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "weft/scheduler/extension/current.h"                  // IWYU pragma: export
#include "weft/scheduler/internal/safepoint/stop_the_world.h"  // IWYU pragma: export
#include "weft/scheduler/internal/safepoint/suspend.h"         // IWYU pragma: export
#include "weft/scheduler/internal/stacks/live_stack.h"         // IWYU pragma: export
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/allocator.h"
#include "weft/stack/packer.h"

namespace weft::internal {

// Creates the scheduler's state if no runtime has existed yet, so that a StopTheWorldLock excludes
// other holders. It allocates, and any thread may call it outside the runtime.
void InitializeScheduler();

// Visits every goroutine record, whatever its status, including those of earlier runtimes. It takes
// no lock, and is async-signal-safe.
void ForEachGoroutineRecord(absl::FunctionRef<void(Goroutine&)> visit);

// Omits the unused stack pages of parked goroutines from the core file of a crash. A signal handler
// may call it, unless it has interrupted the runtime.
void PrepareCoreDump();

// The counts are read one after another, so they need not be consistent with each other.
struct SchedulerSnapshot {
  int procs = 0;
  int extra_procs = 0;  // Added by sysmon beside `procs`.
  int idle_procs = 0;
  int syscall_procs = 0;  // Held by a thread that is in a blocking call.
  int threads = 0;
  int idle_threads = 0;
  int spinning_threads = 0;
  std::int64_t goroutines = 0;
  std::uint32_t global_queue_length = 0;
};

// These two require that a runtime is alive.
SchedulerSnapshot TakeSchedulerSnapshot();
void ForEachLocalQueueLength(absl::FunctionRef<void(std::uint32_t)> visit);

// If no goroutine is on a thread, queued, or waiting for a timer or a descriptor, returns a number
// that increases whenever a goroutine runs or a machine starts. Call it on sysmon.
std::optional<std::uint64_t> GetQuiescenceToken();

// Returns whether the process has, or may have, a thread of the program's that could wake a
// goroutine. A thread that only waits in Main or Run does not count.
bool HasUserThreads();

// The selected components. These call InitializeScheduler.
struct SchedulerComponents {
  StackAllocator& stack_allocator;
  const StackPacker& stack_packer;
  const char* preempter_name;
  const char* handoff_policy_name;
  const char* queue_policy_name;
};
SchedulerComponents GetSchedulerComponents();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_INSPECT_H_
