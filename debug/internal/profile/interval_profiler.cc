// The block and wall-clock profilers, which divide each goroutine's time into intervals at the
// scheduler's events.
//
// A goroutine's kWake may precede its kPark, because it is traced by another thread. Its kRun
// follows both.

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/profile/goroutine_profile.h"
#include "weft/debug/internal/profile/pprof_encoder.h"
#include "weft/debug/internal/profile/profiler.h"
#include "weft/debug/internal/profile/sample_table.h"
#include "weft/debug/internal/sharded.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

// The open interval of each of some goroutines, and the totals of the closed ones.
class IntervalTable {
 public:
  struct Interval {
    Nanos start_time;
    std::uint32_t sample_index;
    bool in_blocking_call;
  };

  Interval* Find(std::uint64_t goroutine_id) const { return intervals_.Find(goroutine_id); }
  SampleKey GetKey(const Interval& interval) const {
    return samples_.GetKey(interval.sample_index);
  }
  const SampleTable& samples() const { return samples_; }

  // Closes the goroutine's interval, if it has one, and opens another.
  Interval& Open(std::uint64_t goroutine_id, const SampleKey& key) {
    const Nanos now = MonotonicNow();
    Interval& interval = intervals_[goroutine_id];
    if (interval.start_time != 0) Charge(interval, now);
    interval.start_time = now;
    interval.sample_index = samples_.Intern(key);
    return interval;
  }

  void Close(std::uint64_t goroutine_id) {
    if (const Interval* interval = Find(goroutine_id)) Charge(*interval, MonotonicNow());
    intervals_.Erase(goroutine_id);
  }

  // Call it once, last.
  void CloseAll(Nanos now) {
    intervals_.ForEach([&](auto /*id*/, const Interval& interval) { Charge(interval, now); });
  }

 private:
  void Charge(const Interval& interval, Nanos now) {
    SampleValue& value = samples_.GetValue(interval.sample_index);
    ++value.count;
    value.duration += now - interval.start_time;
  }

  IdMap<Interval> intervals_;
  SampleTable samples_{/*max_bytes=*/4 << 20};
};

class IntervalProfiler : public Profiler, public EventListener {
 public:
  IntervalProfiler(const char* count_name, const char* duration_name)
      : format_{.count_name = count_name, .duration_name = duration_name} {}

  void Stop() final {
    RemoveEventListener(*this);
    const Nanos now = MonotonicNow();
    format_.duration = now - start_time_;
    tables_.ForEachShardUnlocked([&](IntervalTable& table) { table.CloseAll(now); });
  }

  std::string Encode() final {
    PprofEncoder encoder(format_);
    tables_.ForEachShardUnlocked(
        [&](const IntervalTable& table) { encoder.AddSamples(table.samples()); });
    return encoder.Finish();
  }

 protected:
  template <class F>
  void WithTable(std::uint64_t goroutine_id, F visit) {
    tables_.WithShard(goroutine_id, visit);
  }

 private:
  const Nanos start_time_ = MonotonicNow();
  ProfileFormat format_;
  Sharded<IntervalTable> tables_;
};

WaitReason GetWaitReason(const Goroutine& goroutine) {
  return goroutine.wait_reason.load(std::memory_order_relaxed);
}

class BlockProfiler final : public IntervalProfiler {
 public:
  BlockProfiler() : IntervalProfiler("contentions", "delay") {}

  void OnEvent(const TraceEvent& event, ThreadLocation /*location*/) override {
    const Goroutine* goroutine = event.goroutine;
    if (event.type == Event::kWake || event.type == Event::kRun) {
      WithTable(goroutine->id, [&](IntervalTable& table) { table.Close(goroutine->id); });
    } else if (event.type == Event::kPark && !IsIdleWait(GetWaitReason(*goroutine))) {
      const Backtrace stack = Backtrace::SampleCaller(goroutine);
      WithTable(goroutine->id, [&](IntervalTable& table) {
        if (goroutine->status() != Status::kWaiting) return;
        table.Open(goroutine->id, {.stack = stack.frames(),
                                   .labels = GetLabels(goroutine),
                                   .wait_reason = ToString(GetWaitReason(*goroutine))});
      });
    }
  }

 private:
  static bool IsIdleWait(WaitReason reason) {
    return reason == WaitReason::kSleep || reason == WaitReason::kGcWorkerIdle ||
           reason == WaitReason::kFinalizerWait;
  }
};

class WallClockProfiler final : public IntervalProfiler {
 public:
  WallClockProfiler() : IntervalProfiler("intervals", "wall") {}

  // Opens an interval for each goroutine that is not running, since it may cause no event.
  void AddExistingGoroutines(BestEffortWorldStop& stop) {
    const RawRuntimeScope scope;
    GoroutineSnapshot snapshot;
    snapshot.AddOtherGoroutines(stop);
    for (const GoroutineSnapshot::Entry& entry : snapshot.entries()) {
      SampleKey key = MakeSampleKey(snapshot, entry);
      if (key.state == kRunningState) key.stack = {};
      WithTable(entry.id, [&](IntervalTable& table) { table.Open(entry.id, key); });
    }
  }

  void OnEvent(const TraceEvent& event, ThreadLocation /*location*/) override {
    const Goroutine* goroutine = event.goroutine;
    switch (event.type) {
      case Event::kStart:
      case Event::kYield:
      case Event::kYieldOnRequest:
        return SetState(*goroutine, kRunnableState);
      case Event::kRun:
        if (event.processor_id != TraceEvent::kNoId) SetState(*goroutine, kRunningState);
        return;
      case Event::kLabelsBegin:
      case Event::kLabelsEnd:
        if (goroutine != nullptr) SetState(*goroutine, kRunningState);
        return;
      case Event::kPark:
        return OnPark(*goroutine);
      case Event::kWake:
        return OnWake(*goroutine);
      case Event::kPreempt:
        return OnRetake(*goroutine, kRunnableState);
      case Event::kHandOff:
        return OnRetake(*goroutine, kSyscallState);
      case Event::kCallBegin:
        // With a machine id, the event describes a call that began before a listener was added.
        if (event.machine_id == TraceEvent::kNoId) OnCallBegin(*CurrentGoroutine());
        return;
      case Event::kCallEnd:
        return OnCallEnd(*CurrentGoroutine());
      case Event::kExit:
        return WithTable(goroutine->id, [&](IntervalTable& table) { table.Close(goroutine->id); });
      default:
        return;
    }
  }

 private:
  using Interval = IntervalTable::Interval;

  // A blocking call is one interval, whatever happens to its processor.
  void SetState(const Goroutine& goroutine, const char* state) {
    WithTable(goroutine.id, [&](IntervalTable& table) {
      const Interval* interval = table.Find(goroutine.id);
      if (interval != nullptr && interval->in_blocking_call) return;
      table.Open(goroutine.id, {.labels = GetLabels(&goroutine), .state = state});
    });
  }

  void OnPark(const Goroutine& self) {
    const Backtrace stack = Backtrace::SampleCaller(&self);
    WithTable(self.id, [&](IntervalTable& table) {
      SampleKey key = {
          .stack = stack.frames(), .labels = GetLabels(&self), .state = kRunnableState};
      if (self.status() == Status::kWaiting) {
        key.state = kWaitingState;
        key.wait_reason = ToString(GetWaitReason(self));
      }
      table.Open(self.id, key).in_blocking_call = false;
    });
  }

  // The time until it runs is charged to the call site of the wait.
  void OnWake(const Goroutine& goroutine) {
    WithTable(goroutine.id, [&](IntervalTable& table) {
      const Interval* interval = table.Find(goroutine.id);
      if (interval == nullptr) return;
      const SampleKey key = table.GetKey(*interval);
      if (key.state != kWaitingState) return;
      table.Open(goroutine.id, {.stack = key.stack, .labels = key.labels, .state = kRunnableState});
    });
  }

  // `goroutine` may still be running on another thread, so its labels come from its interval.
  void OnRetake(const Goroutine& goroutine, const char* state) {
    WithTable(goroutine.id, [&](IntervalTable& table) {
      const Interval* interval = table.Find(goroutine.id);
      if (interval == nullptr || interval->in_blocking_call) return;
      const SampleKey key = table.GetKey(*interval);
      if (key.state != state) table.Open(goroutine.id, {.labels = key.labels, .state = state});
    });
  }

  void OnCallBegin(const Goroutine& self) {
    const Backtrace stack = Backtrace::SampleCaller(&self);
    WithTable(self.id, [&](IntervalTable& table) {
      const SampleKey key = {
          .stack = stack.frames(), .labels = GetLabels(&self), .state = kSyscallState};
      table.Open(self.id, key).in_blocking_call = true;
    });
  }

  void OnCallEnd(const Goroutine& self) {
    WithTable(self.id, [&](IntervalTable& table) {
      const char* state = self.status() == Status::kRunning ? kRunningState : kRunnableState;
      table.Open(self.id, {.labels = GetLabels(&self), .state = state}).in_blocking_call = false;
    });
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Profiler>> StartBlockProfiler() {
  auto profiler = std::make_unique<BlockProfiler>();
  {
    BestEffortWorldStop stop(StopMode::kAnywhere);
    AddEventListener(*profiler, stop);
  }
  return profiler;
}

absl::StatusOr<std::unique_ptr<Profiler>> StartWallClockProfiler() {
  auto profiler = std::make_unique<WallClockProfiler>();
  {
    BestEffortWorldStop stop(StopMode::kAnywhere);
    AddEventListener(*profiler, stop);
    profiler->AddExistingGoroutines(stop);
  }
  return profiler;
}

}  // namespace weft::internal
