// Stopping the world, built on gc_stw. The participants are the machines and sysmon. They are
// threads and not processors, because a thread whose processor was retaken may still be running
// user code. A stopped machine keeps its processor, so restarting the world moves nothing.

#ifndef WEFT_SCHEDULER_INTERNAL_SAFEPOINT_STOP_THE_WORLD_H_
#define WEFT_SCHEDULER_INTERNAL_SAFEPOINT_STOP_THE_WORLD_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/participant.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

enum class StopMode : std::uint8_t {
  // No stopped thread holds one of libc's locks. To allocate, use AllocatingWorldStop.
  kAtSafepoints,
  // Threads stop sooner, but the holder must not take any lock.
  kAnywhere,
  // Like kAnywhere, for a caller in a RawRuntimeScope that may be sysmon, be in a signal handler or
  // hold a runtime lock. It waits only briefly for another holder, who may be waiting for it.
  kCrashing,
};

// A goroutine that is on a stopped thread.
struct StoppedGoroutine {
  const Goroutine& goroutine;
  const StopPoint& stop_point;
  bool in_blocking_call;
};

// Describes a thread that did not stop.
struct Straggler {
  std::uint64_t goroutine_id = 0;  // 0 if the thread runs no goroutine.
  bool is_preemptible = true;
};

// The exclusive right to stop or suspend machines, for a scope. Create it outside the runtime, on a
// goroutine or a plain thread. The holder is not preempted, keeps its processor and must not wait.
//
// A runtime that is alive once the lock is held keeps its machines until the lock is released. If
// the calling thread already holds the lock, the new object shares it and the state of the world.
class StopTheWorldLock {
 public:
  explicit StopTheWorldLock(StopMode mode);
  StopTheWorldLock(const StopTheWorldLock&) = delete;
  StopTheWorldLock& operator=(const StopTheWorldLock&) = delete;
  // Restarts the world, if this object stopped it.
  ~StopTheWorldLock();

  // Returns false in the child of a fork, where the runtime's threads do not exist.
  bool runtime_alive() const { return ownership_ != Ownership::kNoScheduler && GetLiveScheduler(); }
  bool world_stopped() const { return is_held() && GetScheduler().world.gcwaiting(); }

  // Returns world_stopped(). If a thread has not stopped within `timeout`, the world keeps running.
  // After `safepoint_timeout`, the remaining threads stop as in StopMode::kAnywhere.
  bool StopAll(Nanos timeout, Nanos safepoint_timeout = kNever);

  // Valid after StopAll has failed.
  const Straggler& straggler() const { return straggler_; }

  // Visits the goroutine on each thread but the caller's. Unless the world is stopped, it suspends
  // the threads one at a time, and skips those that have not stopped within `timeout`.
  void ForEachGoroutineOnThread(Nanos timeout,
                                absl::FunctionRef<void(const StoppedGoroutine&)> visit);

  // For the scheduler. Calls `visit` while `machine` is stopped or is the caller. Returns false
  // instead if `machine` has not stopped by `deadline`.
  [[nodiscard]] bool WithSuspended(Machine& machine, Nanos deadline,
                                   absl::FunctionRef<void()> visit);
  void ForEachBusyMachine(Nanos timeout, absl::FunctionRef<void(const Machine&)> visit);

 private:
  enum class Ownership : std::uint8_t { kNoScheduler, kTimedOut, kShared, kOwner };

  bool is_held() const { return ownership_ >= Ownership::kShared; }
  void Acquire();
  void RecordPause() const;

  Machine* const self_ = GetMachine(CurrentThread());
  const StopMode mode_;
  Ownership ownership_ = Ownership::kNoScheduler;
  Nanos stop_start_time_ = 0;
  Straggler straggler_;
};

// The callback of the scheduler's Coordinator.
void InterruptParticipant(Participant& participant, int attempt);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_SAFEPOINT_STOP_THE_WORLD_H_
