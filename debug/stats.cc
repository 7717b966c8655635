#include "weft/debug/stats.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "weft/debug/internal/profile/cpu_accounting.h"
#include "weft/debug/labels.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft {
namespace {

using internal::Status;

constexpr auto kRelaxed = std::memory_order_relaxed;

Histogram CopyHistogram(const internal::DurationHistogram& counts) {
  Histogram histogram;
  for (int i = 0; i < internal::DurationHistogram::kBucketCount; ++i) {
    histogram.buckets.push_back({Duration(internal::DurationHistogram::GetUpperBound(i)),
                                 counts.buckets[i].load(kRelaxed)});
  }
  histogram.sum = Duration(counts.sum.load(kRelaxed));
  return histogram;
}

Stats::Goroutines CountGoroutinesByState() {
  Stats::Goroutines counts;
  internal::ForEachGoroutineRecord([&](const internal::Goroutine& goroutine) {
    if (!goroutine.IsAlive()) return;
    const Status status = goroutine.status();
    counts.running += status == Status::kRunning;
    counts.runnable += status == Status::kRunnable || status == Status::kCopyStack;
    counts.waiting += status == Status::kWaiting;
    counts.syscall += status == Status::kSyscall;
    counts.preempted += status == Status::kPreempted;
  });
  return counts;
}

void ReadSchedulerStats(Stats& stats) {
  const internal::SchedulerSnapshot snapshot = internal::TakeSchedulerSnapshot();
  stats.goroutines = CountGoroutinesByState();
  stats.procs = snapshot.procs;
  stats.extra_procs = snapshot.extra_procs;
  stats.idle_procs = snapshot.idle_procs;
  stats.syscall_procs = snapshot.syscall_procs;
  stats.threads = snapshot.threads;
  stats.idle_threads = snapshot.idle_threads;
  stats.spinning_threads = snapshot.spinning_threads;
  stats.shared_queue = snapshot.global_queue_length;
  internal::ForEachLocalQueueLength(
      [&](std::uint32_t length) { stats.local_queues.push_back(length); });
}

}  // namespace

std::int64_t Histogram::count() const {
  std::int64_t total = 0;
  for (const Bucket& bucket : buckets) total += bucket.count;
  return total;
}

Duration Histogram::Quantile(double fraction) const {
  const double target_count = fraction * static_cast<double>(count());
  Duration bound{};
  std::int64_t cumulative_count = 0;
  for (const Bucket& bucket : buckets) {
    if (bucket.count == 0) continue;
    bound = bucket.upper_bound;
    cumulative_count += bucket.count;
    if (static_cast<double>(cumulative_count) >= target_count) break;
  }
  return bound;
}

Stats ReadStats() {
  const internal::Metrics& metrics = internal::metrics;
  Stats stats;
  if (internal::IsRuntimeAlive()) ReadSchedulerStats(stats);
  stats.stacks = ReadStackUsage();
  stats.steals = metrics.steals.load(kRelaxed);
  stats.preemptions = metrics.preemptions.load(kRelaxed);
  stats.handoffs = metrics.handoffs.load(kRelaxed);
  stats.scheduling_latency = CopyHistogram(metrics.scheduling_latency);
  stats.stop_pauses = CopyHistogram(metrics.stop_pauses);
  for (std::size_t i = 0; i < metrics.heuristics.size(); ++i) {
    stats.heuristics[internal::kHeuristicNames[i]] = metrics.heuristics[i].load(kRelaxed);
  }
  // Acquire pairs with Metrics::Register.
  for (const auto* metric = metrics.custom_metrics.load(std::memory_order_acquire);
       metric != nullptr; metric = metric->next) {
    stats.extras.push_back({metric->name, metric->help, metric->read()});
  }
  internal::ForEachLabelCpuTime([&](Label label, Nanos cpu_time) {
    stats.label_cpu_times.push_back(
        {std::string(label.key), std::string(label.value), Duration(cpu_time)});
  });
  std::ranges::sort(stats.label_cpu_times, {}, [](const Stats::LabelCpuTime& total) {
    return std::tie(total.key, total.value);
  });
  return stats;
}

absl::Status StartCpuAccounting(absl::Span<const std::string_view> keys) {
  return internal::StartCpuAccountingSession(keys);
}

absl::Status StopCpuAccounting() { return internal::StopCpuAccountingSession(); }

}  // namespace weft
