// The events that the runtime reports to a tracer. While no tracer is installed, each call costs
// one load and one branch. The context switch has no call: a tracer routes every switch through g0.

#ifndef WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TRACE_H_
#define WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TRACE_H_

#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"

namespace weft::internal {

struct Goroutine;

enum class Event : std::uint8_t {
  kStart,  // The goroutine became runnable for the first time.
  kWake,   // The goroutine became runnable after a wait.
  kRun,    // The goroutine continues on `machine_id` and `processor_id`.

  // These four remove the goroutine from its machine.
  kPark,
  kYield,
  kYieldOnRequest,  // It served a preemption request in a call that may wait.
  kExit,

  // These two take the processor from `machine_id` and leave the goroutine on that machine.
  kPreempt,
  kHandOff,

  kCallBegin,  // A blocking call begins or ends.
  kCallEnd,
  kSteal,    // `value` is the id of the victim processor.
  kSpan,     // The interval `name` has just ended, after `value` nanoseconds.
  kCounter,  // The quantity `name` is now `value`.

  // The caller enters or leaves a scope. `goroutine` is null on a plain thread.
  kRegionBegin,  // `name` has `value` bytes, and is valid only during the call.
  kRegionEnd,
  kLabelsBegin,  // The caller's labels have just changed.
  kLabelsEnd,
};

struct TraceEvent {
  static constexpr int kNoId = -1;

  Event type;
  const Goroutine* goroutine = nullptr;  // It cannot run elsewhere during the call.
  int machine_id = kNoId;                // kNoId stands for the caller's machine, if it has one.
  int processor_id = kNoId;
  const char* name = nullptr;
  std::int64_t value = 0;
};

// Called on any thread, inside or outside the runtime, under any lock except one of rank kLeaf.
using TraceSink = void (*)(const TraceEvent& event);

// Null unless a trace is being recorded. Loads are relaxed, so a sink must check that it is still
// installed.
extern constinit Atomic<TraceSink> trace_sink;

WEFT_ALWAYS_INLINE bool IsTracing() {
  return trace_sink.load(std::memory_order_relaxed) != nullptr;
}

WEFT_ALWAYS_INLINE void Trace(TraceEvent event) {
  if (const TraceSink sink = trace_sink.load(std::memory_order_relaxed)) [[unlikely]] {
    sink(auto(event));  // With the copy, the event is stored to memory only on this branch.
  }
}

// In the next two functions, `name` is a string literal that identifies a track of the trace.

// Records an interval that began at `start_time`, a value of MonotonicNow, and ends now.
inline void TraceSpan(const char* name, Nanos start_time) {
  if (IsTracing())
    Trace({.type = Event::kSpan, .name = name, .value = MonotonicNow() - start_time});
}

// Records a quantity that is drawn as a graph, such as the size of a heap.
inline void TraceCounter(const char* name, std::int64_t value) {
  Trace({.type = Event::kCounter, .name = name, .value = value});
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TRACE_H_
