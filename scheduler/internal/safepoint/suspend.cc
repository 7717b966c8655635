#include "weft/scheduler/internal/safepoint/suspend.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/suspend_parked.h"
#include "weft/stack/context.h"

namespace weft::internal {
namespace {

// Returns true for a goroutine that is dead, has not yet run, or was abandoned by a simulation,
// which frees its stack.
bool HasNoFrames(const Goroutine* goroutine) {
  const Status status = goroutine->status();
  return status == Status::kDead || status == Status::kIdle ||
         (!goroutine->has_run() && (status == Status::kRunnable || goroutine->abandoned()));
}

}  // namespace

bool ForEachSuspended(StopTheWorldLock& lock, std::span<Goroutine*> batch, Nanos deadline,
                      absl::FunctionRef<void(Goroutine&, const StopPoint&)> visit,
                      absl::FunctionRef<void(std::span<Goroutine* const>)> visit_parked) {
  for (Backoff backoff;; backoff.Pause()) {
    batch = batch.subspan(PartitionBatch(batch, HasNoFrames).size());
    if (batch.empty()) return true;
    batch = batch.subspan(WithParkedSuspended(batch, [&](std::span<Goroutine* const> parked) {
      for (Goroutine* goroutine : parked) {
        const ExecutionContext& context = goroutine->context;
        visit(*goroutine, {.stack_pointer = context.stack_pointer.load(std::memory_order_relaxed),
                           .frame_pointer = context.frame_pointer});
      }
      visit_parked(parked);
    }));

    bool timed_out = false;
    const auto visit_machine = [&](Machine& machine) {
      if (timed_out || !std::ranges::contains(batch, machine.current())) return;
      timed_out = !lock.WithSuspended(machine, deadline, [&] {
        const auto found = std::ranges::find(batch, machine.current());
        if (found == batch.end()) return;
        visit(**found, machine.stop_point);
        std::swap(*found, batch.front());
        batch = batch.subspan(1);
      });
    };
    // The lock does not keep the machines of a runtime that has ended, but those run no goroutine.
    if (lock.runtime_alive()) GetScheduler().idle.ForEachMachine(visit_machine);
    if (batch.empty()) return true;
    if (timed_out || MonotonicNow() >= deadline) return false;
  }
}

}  // namespace weft::internal
