#include "weft/gc/internal/telemetry.h"

#include <chrono>

#include "weft/gc/control.h"
#include "weft/gc/internal/heap.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal::heap {
namespace {

template <auto kField>
double ReadField() {
  return static_cast<double>(gc::ReadStats().*kField);
}

double ReadPauseSeconds() {
  return std::chrono::duration<double>(gc::ReadStats().total_pause).count();
}

}  // namespace

void RegisterMetrics() {
  using gc::Stats;
  static constinit CustomMetric gc_metrics[] = {
      {"gc_cycles_total", "Cycles that have finished marking.", &ReadField<&Stats::cycles>},
      {"gc_pause_seconds_total", "Time for which the collector stopped the world.",
       &ReadPauseSeconds},
      {"gc_allocated_bytes_total", "Cumulative bytes allocated in the collected heap.",
       &ReadField<&Stats::allocated_bytes>},
      {"gc_live_bytes", "Bytes that the last cycle found live.", &ReadField<&Stats::live_bytes>},
      {"gc_heap_bytes", "Live bytes, plus bytes allocated since the last cycle started.",
       &ReadField<&Stats::heap_bytes>},
      {"gc_span_bytes", "Bytes in pages that hold collected objects.",
       &ReadField<&Stats::span_bytes>},
      {"gc_destructors_queued", "Dead objects whose destructors are queued.",
       &ReadField<&Stats::destructors_queued>},
  };
  for (CustomMetric& metric : gc_metrics) metrics.Register(metric);
}

void TraceCycle(Heap& heap) {
  if (!IsTracing()) return;
  TraceSpan("gc mark", heap.collector.last_start_time());
  const gc::Stats stats = ReadPacerStats(heap);
  TraceCounter("gc live bytes", static_cast<std::int64_t>(stats.live_bytes));
  TraceCounter("gc goal bytes", static_cast<std::int64_t>(stats.goal_bytes));
}

}  // namespace weft::internal::heap
