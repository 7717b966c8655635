// A runtime whose scheduling loop belongs to its user: the base of the simulator.

#ifndef WEFT_SCHEDULER_EXTENSION_SINGLE_THREAD_H_
#define WEFT_SCHEDULER_EXTENSION_SINGLE_THREAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/base/random.h"
#include "weft/scheduler/extension/current.h"  // IWYU pragma: export
#include "weft/scheduler/internal/core/machine_loop.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {

// The counters that lock code to its thread. A simulation has one thread, so each of its goroutines
// keeps a copy.
struct ThreadLockCounts {
  std::uint32_t lock_count = 0;
  std::uint32_t pin_count = 0;
  std::uint32_t no_preempt_depth = 0;
};

// A runtime with one processor and no threads of its own: its machine is the calling thread. It
// serves any number of runs, and a run makes no system call.
class SingleThreadRuntime {
 public:
  // Why Resume returned.
  enum class SwitchReason : std::uint8_t { kParked, kYielded, kExited };

  SingleThreadRuntime(Simulator& simulator, std::size_t stack_limit);
  SingleThreadRuntime(const SingleThreadRuntime&) = delete;
  SingleThreadRuntime& operator=(const SingleThreadRuntime&) = delete;
  ~SingleThreadRuntime();

  // Resets the runtime, enqueues `main` as goroutine 1, and calls `loop` inside the runtime. Then
  // stops the timers. `loop` must leave the run queues empty.
  void Run(std::uint64_t seed, absl::FunctionRef<void()> main, absl::FunctionRef<void()> loop);

  // Returns null while `loop` runs. It is async-signal-safe.
  const Goroutine* running() const { return scoped_machine_->machine().current(); }

  // `loop` calls these. Dequeue and GetNextTimer may also be called at a switch point.

  // Removes a runnable goroutine from the run queues. Returns null if there is none.
  Goroutine* Dequeue();

  // Runs a dequeued goroutine until it next switches. One that has yielded is not enqueued again.
  SwitchReason Resume(Goroutine& goroutine, ThreadLockCounts& counts);

  // Returns kNever if no timer is pending.
  Nanos GetNextTimer() const;

  // Fires one timer that has expired by `now`. `random` chooses among those that tie.
  void FireOneTimer(Nanos now, Random& random);

  // Call this after Run for each goroutine that has not ended. It never runs again.
  void Abandon(Goroutine& goroutine);

 private:
  Machine& machine() { return scoped_machine_->machine(); }
  Processor& processor() const { return scheduler_.processors.first(); }

  Scheduler& scheduler_;
  std::optional<ScopedMachine> scoped_machine_{std::in_place};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_SINGLE_THREAD_H_
