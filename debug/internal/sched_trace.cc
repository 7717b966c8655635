#include "weft/debug/internal/sched_trace.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/base/page_vector.h"
#include "weft/debug/internal/text_sink.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal {

void SchedTrace::PrintIfDue(Nanos now) {
  if (now < next_print_time_) return;
  next_print_time_ = now + period_ - ((now - start_time_) % period_);

  PageVector<char> line;
  const auto append = [&](std::string_view chunk) {
    for (const char character : chunk) line.push_back(character);
  };
  const SchedulerSnapshot snapshot = TakeSchedulerSnapshot();
  PrintFormatted(append,
                 "SCHED %ldms: procs=%d idleprocs=%d threads=%d spinningthreads=%d idlethreads=%d "
                 "goroutines=%ld runqueue=%u [",
                 (now - start_time_) / kMillisecond, snapshot.procs, snapshot.idle_procs,
                 snapshot.threads, snapshot.spinning_threads, snapshot.idle_threads,
                 snapshot.goroutines, snapshot.global_queue_length);
  const char* separator = "";
  ForEachLocalQueueLength([&](std::uint32_t length) {
    PrintFormatted(append, "%s%u", std::exchange(separator, " "), length);
  });
  append("]\n");
  WriteToStandardError({line.begin(), line.size()});
}

}  // namespace weft::internal
