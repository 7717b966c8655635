// Statistics about the runtime, for monitoring.

#ifndef WEFT_DEBUG_STATS_H_
#define WEFT_DEBUG_STATS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "weft/base/time.h"
#include "weft/scheduler/stack_usage.h"

namespace weft {

struct Histogram {
  struct Bucket {
    // Inclusive. It is twice the previous bucket's bound, or Duration::max() in the last bucket.
    Duration upper_bound{};
    std::int64_t count = 0;  // Counts only the samples above the previous bucket's bound.
  };

  std::int64_t count() const;
  // Returns an upper bound on the quantile `fraction`, such as 0.99, or 0 if there are no samples.
  Duration Quantile(double fraction) const;

  std::vector<Bucket> buckets;
  Duration sum{};
};

struct Stats {
  struct Goroutines {
    std::int64_t total() const { return running + runnable + waiting + syscall + preempted; }

    std::int64_t running = 0;
    std::int64_t runnable = 0;
    std::int64_t waiting = 0;
    std::int64_t syscall = 0;    // Blocked on a thread that has given up its processor.
    std::int64_t preempted = 0;  // Runnable, and still holding a thread.
  };

  // A metric that another package registers, such as the garbage collector.
  struct Extra {
    std::string name;
    std::string help;
    double value = 0;
  };

  struct LabelCpuTime {
    std::string key;
    std::string value;  // Empty for the time of code that has no label with `key`.
    Duration cpu_time{};
  };

  // Current values. All are 0 if no runtime is alive.
  Goroutines goroutines;
  int procs = 0;
  int extra_procs = 0;  // Processors beyond `procs`; see docs/scheduling.md.
  int idle_procs = 0;
  int syscall_procs = 0;  // Processors whose thread is in Blocking or a wrapped libc call.
  int threads = 0;        // Threads that run goroutines.
  int idle_threads = 0;
  int spinning_threads = 0;
  std::int64_t shared_queue = 0;           // The length of the global queue.
  std::vector<std::int64_t> local_queues;  // The length of each processor's queue.

  StackUsage stacks;

  // Totals since the process started.
  std::int64_t steals = 0;
  std::int64_t preemptions = 0;
  std::int64_t handoffs = 0;     // Handoffs of a blocked thread's processor.
  Histogram scheduling_latency;  // Time from wake-up to running, for a sample of wake-ups.
  Histogram stop_pauses;         // Time from a stop-the-world request to the restart.

  // The number of times that each heuristic of docs/scheduling.md has acted, by name.
  std::map<std::string_view, std::int64_t> heuristics;

  std::vector<Extra> extras;

  // Totals since StartCpuAccounting, sorted by key and value.
  std::vector<LabelCpuTime> label_cpu_times;
};

// Any goroutine or thread may call this. It does not stop the world, so the values are read at
// slightly different times. It visits every goroutine and stack, so call it every few seconds and
// not in a loop.
Stats ReadStats();

// Starts to total the CPU time for each value of the labels with `keys`, in Stats::label_cpu_times.
// It samples each thread 100 times a second, as the CPU profiler does, but reads no stacks. After
// 1,000 values, further ones share the value "(other)". It fails if it has already been started.
absl::Status StartCpuAccounting(absl::Span<const std::string_view> keys);

// Also discards the totals.
absl::Status StopCpuAccounting();

// Formats `stats` in Prometheus's text format, version 0.0.4. Every name begins with "weft_".
std::string ToPrometheus(const Stats& stats);

}  // namespace weft

#endif  // WEFT_DEBUG_STATS_H_
