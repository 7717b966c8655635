#include "weft/testing/internal/simulation.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/debug/internal/parked_dump.h"
#include "weft/preempt/no_interrupt_scope.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/go.h"
#include "weft/syscall/probe.h"
#include "weft/testing/internal/libc_call_checker.h"

namespace weft::internal {
namespace {

// A run starts within a day after this time. No real steady clock has reached it, so a deadline
// that was computed from a real clock has always passed.
constexpr Nanos kEpoch = 1'000'000'000 * kSecond;
constexpr std::uint32_t kSecondsPerDay = 86'400;
// A goroutine that yields is probably polling, so a yield brings the next clock increment closer.
constexpr std::int64_t kBusyStepsPerYield = 10;
// A goroutine that is still sleeping and waking after this many jumps is reported as leaked.
constexpr int kMaxClockJumpsAfterMain = 10'000;

}  // namespace

absl::Status Simulation::Run(std::uint64_t seed, absl::FunctionRef<void()> main) {
  seed_ = seed;
  Random seeds(seed);
  Reset(seeds.Next());
  StopReason stop_reason = StopReason::kFinished;
  runtime_.Run(seeds.Next(), main, [&] {
    const LibcCallChecker libc_call_checker;
    stop_reason = RunLoop();
  });
  if (stop_reason == StopReason::kFinished) return absl::OkStatus();
  absl::Status status = MakeError(stop_reason);
  for (const Participant& participant : participants_) {
    if (participant.goroutine != nullptr) runtime_.Abandon(*participant.goroutine);
  }
  return status;
}

void Simulation::Reset(std::uint64_t seed) {
  Random seeds(seed);
  strategy_ = SchedulingStrategy(seeds.Next());
  timer_random_ = Random(seeds.Next());
  user_random_ = Random(seeds.Next());
  clock_ = VirtualClock(kEpoch + (seeds.Uniform(kSecondsPerDay) * kSecond), options_.busy_steps);
  step_count_ = alive_count_ = clock_jumps_after_main_ = 0;
  timers_queued_ = preempting_ = false;
  participants_.assign(1, {});
  runnable_.clear();
  until_blocked_waiters_ = {};
}

Simulation::StopReason Simulation::RunLoop() {
  for (;;) {
    CollectRunnable();
    if (alive_count_ == 0) return StopReason::kFinished;
    if (step_count_ > options_.max_steps) return StopReason::kMaxStepsExceeded;
    if (runnable_.empty()) {
      if (!WakeWaiterOrAdvanceClock()) return StopReason::kBlocked;
    } else if (const std::uint64_t id = Dequeue(); id == kTimersIndex) {
      FireTimer();
    } else {
      Resume(id);
    }
  }
}

bool Simulation::WakeWaiterOrAdvanceClock() {
  if (const Waiter* waiter = until_blocked_waiters_.ClaimFirst()) {
    clock_.AdvanceTo(clock_.now());
    Wake(CurrentThread(), *waiter->sleeper);
    return true;
  }
  if (runtime_.GetNextTimer() == kNever) return false;
  if (participants_[kMainIndex].goroutine == nullptr &&
      ++clock_jumps_after_main_ > kMaxClockJumpsAfterMain)
    return false;
  clock_.AdvanceTo(runtime_.GetNextTimer());
  return true;
}

void Simulation::OnSwitchPoint() {
  const Goroutine* self = runtime_.running();
  // A goroutine that has begun to wait is about to switch anyway.
  if (self == nullptr || self->status() != Status::kRunning ||
      switch_points_disabled.load(std::memory_order_relaxed)) {
    return;
  }
  CountStep();
  CollectRunnable();
  SchedulingStrategy::Rank& rank = participants_[self->id].rank;
  rank = strategy_.GetRankAfterStep(rank, step_count_);

  ThreadState& thread = CurrentThread();
  // If this goroutine holds a lock, another that needed the lock would block the only thread.
  const bool must_not_switch =
      thread.lock_count != 0 || thread.no_preempt_depth.load(std::memory_order_relaxed) != 0;
  const bool is_outranked = !runnable_.empty() && runnable_.front().first < rank;
  // Abandoning a goroutine that holds a lock or the StopTheWorldLock would hang the next run, so it
  // gets extra steps in which to release it.
  constexpr int kGraceSteps = 1000;
  const bool is_out_of_steps =
      step_count_ - (must_not_switch ? kGraceSteps : 0) > options_.max_steps;
  if ((must_not_switch || !is_outranked) && !is_out_of_steps) return;
  if (is_out_of_steps && HoldsStopTheWorldLock()) {
    Fatal("a StopTheWorld callback ran past sim::Options::max_steps");
  }
  preempting_ = true;
  const PendingSwitch pending_switch = PrepareToYield(thread);
  if (pending_switch.to != nullptr) SwitchContext(*pending_switch.from, *pending_switch.to);
}

Nanos Simulation::Now() {
  // Reading the clock is a step. Otherwise a loop that only reads it would never see it advance.
  if (!CurrentThread().in_runtime.load(std::memory_order_relaxed)) {
    PollRequests(CallKind::kKeepsThread);
  }
  return clock_.now();
}

void Simulation::WaitUntilBlocked() {
  RuntimeScope scope(CallKind::kMayWait);
  EnqueueWaiter(until_blocked_waiters_,
                BeginWait(scope.thread(), WaitReason::kSleep, WaitRecords::kOffStack));
  Park(scope);
  TsanAcquire(&tsan_all_goroutines);
}

void Simulation::CountStep() {
  ++step_count_;
  heartbeat_.store(heartbeat() + 1, std::memory_order_relaxed);
  clock_.AddBusySteps(1, runtime_.GetNextTimer());
}

void Simulation::CollectRunnable() {
  newly_runnable_.clear();
  while (Goroutine* goroutine = runtime_.Dequeue()) newly_runnable_.push_back(goroutine);
  // Sorting makes a seed give the same schedule under every queue policy.
  if (newly_runnable_.size() > 1) std::ranges::sort(newly_runnable_, {}, &Goroutine::id);
  for (Goroutine* goroutine : newly_runnable_) {
    if (goroutine->id < participants_.size()) {
      SchedulingStrategy::Rank& rank = participants_[goroutine->id].rank;
      rank = strategy_.GetRankAfterWake(rank, step_count_);
    } else {
      WEFT_CHECK(goroutine->id == participants_.size());
      participants_.push_back({.goroutine = goroutine,
                               .rank = strategy_.GetInitialRank(step_count_),
                               .lock_counts = {}});
      ++alive_count_;
    }
    Enqueue(goroutine->id);
  }
  if (!timers_queued_ && runtime_.GetNextTimer() <= clock_.now()) {
    timers_queued_ = true;
    participants_[kTimersIndex].rank = strategy_.GetInitialRank(step_count_);
    Enqueue(kTimersIndex);
  }
}

void Simulation::Enqueue(std::uint64_t id) {
  runnable_.emplace_back(participants_[id].rank, id);
  std::ranges::push_heap(runnable_, std::greater());
}

std::uint64_t Simulation::Dequeue() {
  std::ranges::pop_heap(runnable_, std::greater());
  const std::uint64_t id = runnable_.back().second;
  runnable_.pop_back();
  return id;
}

void Simulation::Resume(std::uint64_t id) {
  // `participants_` may be reallocated while the goroutine runs.
  ThreadLockCounts lock_counts = participants_[id].lock_counts;
  const auto reason = runtime_.Resume(*participants_[id].goroutine, lock_counts);
  Participant& participant = participants_[id];
  participant.lock_counts = lock_counts;
  if (reason == SingleThreadRuntime::SwitchReason::kYielded) {
    if (!std::exchange(preempting_, false)) {
      clock_.AddBusySteps(kBusyStepsPerYield - 1, runtime_.GetNextTimer());
      participant.rank = strategy_.GetRankAfterYield(step_count_);
    }
    Enqueue(id);
  } else if (reason == SingleThreadRuntime::SwitchReason::kExited) {
    participant.goroutine = nullptr;
    --alive_count_;
  }
}

void Simulation::FireTimer() {
  timers_queued_ = false;
  runtime_.FireOneTimer(clock_.now(), timer_random_);
  CountStep();
}

std::string Simulation::DescribeParkedGoroutines() const {
  const NoInterruptScope no_interrupts;
  std::vector<Goroutine*> parked;
  for (const Participant& participant : participants_) {
    if (participant.goroutine != nullptr && participant.goroutine != running()) {
      parked.push_back(participant.goroutine);
    }
  }
  return absl::StrCat("after ", absl::FormatDuration(absl::Nanoseconds(clock_.elapsed())),
                      " of virtual time\n\n", DumpParkedGoroutines(parked));
}

absl::Status Simulation::MakeError(StopReason stop_reason) const {
  if (participants_[kMainIndex].goroutine == nullptr) {
    return absl::AbortedError(
        absl::StrCat("leak: the body has returned, and ", alive_count_,
                     alive_count_ == 1 ? " goroutine has" : " goroutines have", " not ended, ",
                     DescribeParkedGoroutines()));
  }
  if (stop_reason == StopReason::kMaxStepsExceeded) {
    return absl::ResourceExhaustedError(
        absl::StrCat("livelock: the body has not returned within ", options_.max_steps,
                     " steps (sim::Options::max_steps), ", DescribeParkedGoroutines()));
  }
  return absl::AbortedError(absl::StrCat(
      "deadlock: all goroutines are asleep, ", DescribeParkedGoroutines(),
      CountThreads() > 1 ? "The process has other threads. A simulation does not wait for them."
                         : ""));
}

}  // namespace weft::internal
