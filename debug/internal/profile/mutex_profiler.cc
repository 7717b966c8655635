// A goroutine that waits for a lock is woken by the call that unlocks it, so the stack and the
// labels at its kWake event are the holder's.
//
// Each holder is charged with the time that all waiters have waited since the previous holder was
// charged. Charging it with the whole wait of the goroutine that it wakes would blame the holders
// that drain a queue, and not the one that caused it.

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/base/spin_lock.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profile/pprof_encoder.h"
#include "weft/debug/internal/profile/profiler.h"
#include "weft/debug/internal/profile/sample_table.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

bool IsLockWait(const Goroutine& goroutine) {
  const WaitReason reason = goroutine.wait_reason.load(std::memory_order_relaxed);
  return reason == WaitReason::kMutexLock || reason == WaitReason::kRWMutexLock ||
         reason == WaitReason::kRWMutexRLock;
}

// RWMutex keeps a flag in the lowest bit.
std::uint64_t GetLockAddress(const Goroutine& waiter) {
  return waiter.waiter.value & ~std::uint64_t{1};
}

// Returns false if a deadline or a context has ended the wait.
bool IsWokenByUnlock(const Goroutine& waiter) {
  return !waiter.waiter.contested ||
         waiter.outcome.load(std::memory_order_relaxed) == waiter.waiter.index;
}

class MutexProfiler final : public Profiler, public EventListener {
 public:
  void OnEvent(const TraceEvent& event, ThreadLocation /*location*/) override {
    const Goroutine* goroutine = event.goroutine;
    if (event.type != Event::kPark && event.type != Event::kWake && event.type != Event::kRun) {
      return;
    }
    if (!IsLockWait(*goroutine)) return;
    if (event.type == Event::kPark) return AddWaiter(*goroutine);
    // At kRun, the goroutine is a waiter only if its kWake preceded its kPark.
    if (event.type == Event::kRun || !IsWokenByUnlock(*goroutine)) {
      return RemoveWaiter(*goroutine, nullptr);
    }
    const Goroutine* holder = CurrentGoroutine();
    const Backtrace stack = Backtrace::SampleCaller(holder);
    const SampleKey key = {.stack = stack.frames(), .labels = GetLabels(holder)};
    RemoveWaiter(*goroutine, &key);
  }

  void Stop() override {
    RemoveEventListener(*this);
    end_time_ = MonotonicNow();
    locks_.ForEach([&](auto /*address*/, ContendedLock& lock) {
      lock.AccumulateDelay(end_time_);
      samples_.Add({}, {.count = lock.waiter_count, .duration = lock.uncharged_delay});
    });
  }

  std::string Encode() override {
    PprofEncoder encoder({.count_name = "contentions",
                          .duration_name = "delay",
                          .duration = end_time_ - start_time_});
    encoder.AddSamples(samples_);
    return encoder.Finish();
  }

 private:
  struct ContendedLock {
    void AccumulateDelay(Nanos now) {
      uncharged_delay += waiter_count * (now - std::exchange(update_time, now));
    }

    std::int64_t waiter_count;
    Nanos update_time;
    Nanos uncharged_delay;
  };

  void AddWaiter(const Goroutine& waiter) {
    const SpinLockHolder holder(lock_);
    if (waiter.status() != Status::kWaiting) return;
    awaited_locks_[waiter.id] = GetLockAddress(waiter);
    ContendedLock& lock = locks_[GetLockAddress(waiter)];
    lock.AccumulateDelay(MonotonicNow());
    ++lock.waiter_count;
  }

  // `holder_key` is null if no unlock has ended the wait. If no waiter remains then, the holder
  // will unlock without an event, so the delay is charged to an unknown holder.
  void RemoveWaiter(const Goroutine& waiter, const SampleKey* holder_key) {
    const SpinLockHolder holder(lock_);
    const std::uint64_t* found = awaited_locks_.Find(waiter.id);
    if (found == nullptr) return;
    const std::uint64_t address = *found;
    awaited_locks_.Erase(waiter.id);
    ContendedLock& lock = locks_[address];
    lock.AccumulateDelay(MonotonicNow());
    --lock.waiter_count;
    if (holder_key != nullptr || lock.waiter_count == 0) {
      samples_.Add(holder_key != nullptr ? *holder_key : SampleKey(),
                   {.count = 1, .duration = std::exchange(lock.uncharged_delay, 0)});
    }
    if (lock.waiter_count == 0) locks_.Erase(address);
  }

  const Nanos start_time_ = MonotonicNow();
  Nanos end_time_ = 0;

  SpinLock lock_;                       // Guards the remaining fields until Stop.
  IdMap<std::uint64_t> awaited_locks_;  // The address of a lock, by goroutine id.
  IdMap<ContendedLock> locks_;          // By address.
  SampleTable samples_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Profiler>> StartMutexProfiler() {
  auto profiler = std::make_unique<MutexProfiler>();
  {
    BestEffortWorldStop stop(StopMode::kAnywhere);
    AddEventListener(*profiler, stop);
  }
  return profiler;
}

}  // namespace weft::internal
