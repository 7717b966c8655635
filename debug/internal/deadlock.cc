// The conditions of a deadlock cannot be read atomically: between two reads, a thread may wake a
// goroutine and exit, or a goroutine may start a thread and park. So the quiescence token is read
// before and after the slower checks, which shows that no processor was used in between.

#include "weft/debug/internal/deadlock.h"

#include <atomic>
#include <cstdint>
#include <optional>

#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal {
namespace {

// A goroutine that the poller has just claimed still has the reason kIoWait. One that sleeps
// forever has no timer, but it asked to sleep, and Go does not report that as a deadlock either.
bool IsWaitingForAnotherGoroutine(const Goroutine& goroutine) {
  const WaitReason reason = goroutine.wait_reason.load(std::memory_order_relaxed);
  return goroutine.status() == Status::kWaiting && reason != WaitReason::kIoWait &&
         reason != WaitReason::kSleep;
}

bool AreAllGoroutinesBlocked() {
  bool any_alive = false;
  bool all_blocked = true;
  ForEachGoroutineRecord([&](const Goroutine& goroutine) {
    if (!goroutine.IsAlive()) return;
    any_alive = true;
    all_blocked &= IsWaitingForAnotherGoroutine(goroutine);
  });
  return any_alive && all_blocked;
}

}  // namespace

DeadlockStatus CheckForDeadlock() {
  using enum DeadlockStatus;
  const std::optional<std::uint64_t> initial_token = GetQuiescenceToken();
  if (!initial_token) return kNotDeadlocked;
  const auto will_spawn = periodic_task_will_spawn.load();
  if (HasUserThreads() || (will_spawn != nullptr && will_spawn())) return kInconclusive;
  if (!AreAllGoroutinesBlocked()) return kNotDeadlocked;
  return GetQuiescenceToken() == initial_token ? kDeadlocked : kInconclusive;
}

}  // namespace weft::internal
