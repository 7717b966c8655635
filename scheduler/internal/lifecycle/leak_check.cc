#include "weft/scheduler/internal/lifecycle/leak_check.h"

#include <array>
#include <span>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/leak_checker.h"
#include "weft/base/page_vector.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/safepoint/stop_the_world.h"
#include "weft/scheduler/internal/safepoint/suspend.h"
#include "weft/scheduler/internal/stacks/live_stack.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {
namespace {

constexpr Nanos kStopTimeout = 2 * kSecond;

// It registers a copy, because the scavenger may yet pack a stack, and LeakSanitizer crashes on an
// inaccessible page.
void RegisterParkedFrames() {
  static auto& words = *new PageVector<const void*>;
  const auto copy_frames = [](std::span<Goroutine* const> suspended) {
    for (const Goroutine* goroutine : suspended) {
      ForEachWordOfParked(*goroutine, [](const void* word) { words.push_back(word); });
    }
  };
  const Scheduler& scheduler = GetScheduler();
  scheduler.goroutines.ForEach([&](Goroutine& goroutine) {
    if (!goroutine.has_run()) return;
    std::array batch = {&goroutine};
    PollUntil(MonotonicNow() + kSuspendTimeout, [&] {
      return WithParkedSuspended(batch, copy_frames) != 0 || !goroutine.context.suspended();
    });
  });
  if (GetLiveScheduler() != nullptr) {
    scheduler.idle.ForEachMachine(
        [](const Machine& machine) { words.push_back(machine.preempt_target); });
  }
  if (!words.empty()) RegisterLeakCheckRoot(words.begin(), words.size() * sizeof(void*));
}

}  // namespace

void PrepareLeakCheck() {
  if (!HasLeakChecker() || CurrentThread().HasRequestFlags(kForked)) return;
  StopTheWorldLock lock(StopMode::kAtSafepoints);
  const bool world_stopped = lock.runtime_alive() && lock.StopAll(kStopTimeout);
  RegisterParkedFrames();
  if (world_stopped) CheckForLeaksNow();
}

}  // namespace weft::internal
