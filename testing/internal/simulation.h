// The scheduling loop of a simulation's one machine. Goroutines wait and wake each other as usual.
// The loop moves them from the run queues into its own heap, in which a SchedulingStrategy orders
// them.
//
// The expired timers are scheduled like one more goroutine, and fire one at a time. A timeout can
// therefore come before or after any other event at the same instant.

#ifndef WEFT_TESTING_INTERNAL_SIMULATION_H_
#define WEFT_TESTING_INTERNAL_SIMULATION_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/random.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/single_thread.h"
#include "weft/testing/internal/scheduling_strategy.h"
#include "weft/testing/internal/virtual_clock.h"
#include "weft/testing/simulation_options.h"

namespace weft::internal {

class Simulation final : public Simulator {
 public:
  explicit Simulation(const sim::Options& options)
      : options_(options), runtime_(*this, options.stack_limit) {}

  // Returns an error for a deadlock, a leak or a livelock. No state carries over between runs.
  absl::Status Run(std::uint64_t seed, absl::FunctionRef<void()> main);

  // The goroutines of a run call these.
  void WaitUntilBlocked();
  std::uint64_t seed() const { return seed_; }
  Random& user_random() { return user_random_; }
  // Returns the virtual time, and the stacks of the goroutines that are alive and not running.
  std::string DescribeParkedGoroutines() const;

  // A signal handler on the simulation's thread may call these.
  const Goroutine* running() const { return runtime_.running(); }
  std::uint64_t heartbeat() const { return heartbeat_.load(std::memory_order_relaxed); }

 private:
  enum class StopReason : std::uint8_t { kFinished, kBlocked, kMaxStepsExceeded };

  // The scheduling state of one goroutine, or of the timers.
  struct Participant {
    Goroutine* goroutine = nullptr;  // Null once the goroutine has ended.
    SchedulingStrategy::Rank rank = 0;
    ThreadLockCounts lock_counts;
  };

  // Indices of `participants_`. A goroutine's index is its id.
  static constexpr std::uint64_t kTimersIndex = 0;
  static constexpr std::uint64_t kMainIndex = 1;

  void OnSwitchPoint() override;
  Nanos Now() override;

  void Reset(std::uint64_t seed);
  StopReason RunLoop();
  // Call it when nothing is runnable. Returns false if nothing will become runnable.
  bool WakeWaiterOrAdvanceClock();
  void CountStep();
  // Enqueues the goroutines that have become runnable, and the timers if one has expired.
  void CollectRunnable();
  void Enqueue(std::uint64_t id);
  std::uint64_t Dequeue();
  void Resume(std::uint64_t id);
  void FireTimer();
  absl::Status MakeError(StopReason stop_reason) const;

  const sim::Options options_;
  SingleThreadRuntime runtime_;
  std::atomic<std::uint64_t> heartbeat_{0};

  // The remaining fields are the state of the current run.
  std::uint64_t seed_ = 0;
  SchedulingStrategy strategy_;
  Random timer_random_;
  Random user_random_;
  VirtualClock clock_;
  std::int64_t step_count_ = 0;
  std::int64_t alive_count_ = 0;
  int clock_jumps_after_main_ = 0;
  bool timers_queued_ = false;
  bool preempting_ = false;  // Whether the running goroutine's yield is involuntary.
  std::vector<Participant> participants_;
  std::vector<std::pair<SchedulingStrategy::Rank, std::uint64_t>> runnable_;  // A min-heap.
  std::vector<Goroutine*> newly_runnable_;  // Scratch space for CollectRunnable.
  WaitQueue until_blocked_waiters_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_SIMULATION_H_
