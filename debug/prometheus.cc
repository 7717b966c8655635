#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "weft/base/escaped_text.h"
#include "weft/debug/stats.h"

namespace weft {
namespace {

double ToSeconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// The format requires valid UTF-8, and has escapes only for backslashes, quotes and newlines.
std::string EscapeLabelValue(std::string_view text) {
  // Doubling keeps a backslash in `text` distinct from the escapes that EscapedText adds.
  const internal::EscapedText printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}}),
                                        internal::EscapedText::kUnquoted);
  return absl::StrReplaceAll(printable.c_str(), {{"\\", "\\\\"}, {"\"", "\\\""}});
}

// Writes Prometheus's text exposition format.
class ExpositionWriter {
 public:
  void BeginFamily(std::string_view name, std::string_view type, std::string_view help) {
    family_name_ = absl::StrCat("weft_", name);
    absl::StrAppend(&text_, "# HELP ", family_name_, " ", help, "\n# TYPE ", family_name_, " ",
                    type, "\n");
  }

  // Adds a sample to the current family. `suffix` holds the rest of the sample's name, and its
  // labels.
  template <class Number>
  void AddSample(std::string_view suffix, Number value) {
    absl::StrAppendFormat(&text_, "%s%s %.15g\n", family_name_, suffix, static_cast<double>(value));
  }

  template <class Number>
  void AddMetric(std::string_view name, std::string_view help, Number value) {
    BeginFamily(name, name.ends_with("_total") ? "counter" : "gauge", help);
    AddSample("", value);
  }

  void AddMetric(std::string_view name, std::string_view help, const Histogram& histogram) {
    BeginFamily(name, "histogram", help);
    std::int64_t cumulative_count = 0;
    for (const auto& [bound, count] : histogram.buckets) {
      cumulative_count += count;
      if (bound == Duration::max()) continue;
      AddSample(absl::StrFormat(R"(_bucket{le="%.15g"})", ToSeconds(bound)), cumulative_count);
    }
    AddSample(R"(_bucket{le="+Inf"})", cumulative_count);
    AddSample("_sum", ToSeconds(histogram.sum));
    AddSample("_count", cumulative_count);
  }

  std::string TakeText() { return std::move(text_); }

 private:
  std::string family_name_;
  std::string text_;
};

}  // namespace

std::string ToPrometheus(const Stats& stats) {
  ExpositionWriter writer;
  writer.BeginFamily("goroutines", "gauge", "Goroutines, by state.");
  writer.AddSample(R"({state="running"})", stats.goroutines.running);
  writer.AddSample(R"({state="runnable"})", stats.goroutines.runnable);
  writer.AddSample(R"({state="waiting"})", stats.goroutines.waiting);
  writer.AddSample(R"({state="syscall"})", stats.goroutines.syscall);
  writer.AddSample(R"({state="preempted"})", stats.goroutines.preempted);
  writer.AddMetric("procs", "Maximum number of goroutines that run at once.", stats.procs);
  writer.AddMetric("extra_procs",
                   "Processors added to use CPUs that short blocking calls leave idle.",
                   stats.extra_procs);
  writer.AddMetric("idle_procs", "Processors with nothing to run.", stats.idle_procs);
  writer.AddMetric("syscall_procs", "Processors whose thread is in a blocking call.",
                   stats.syscall_procs);
  writer.AddMetric("threads", "Threads that run goroutines.", stats.threads);
  writer.AddMetric("idle_threads", "Threads that wait for a processor.", stats.idle_threads);
  writer.AddMetric("spinning_threads", "Threads that search for work.", stats.spinning_threads);
  writer.AddMetric("shared_queue_length", "Goroutines in the global run queue.",
                   stats.shared_queue);
  writer.BeginFamily("local_queue_length", "gauge", "Goroutines in each processor's run queue.");
  for (std::size_t i = 0; i < stats.local_queues.size(); ++i) {
    writer.AddSample(absl::StrFormat(R"({processor="%d"})", i), stats.local_queues[i]);
  }
  writer.AddMetric("stacks", "Stacks in use or cached.", stats.stacks.stacks);
  writer.AddMetric("stack_reserved_bytes", "Address space for stacks.",
                   stats.stacks.reserved_bytes);
  writer.AddMetric("stack_resident_bytes", "Stack pages in memory.", stats.stacks.resident_bytes);
  writer.AddMetric("packed_stacks", "Stacks that are packed.", stats.stacks.packed_stacks);
  writer.AddMetric("stack_packed_bytes", "Memory that holds packed stacks.",
                   stats.stacks.packed_bytes);
  writer.AddMetric("steals_total", "Times that a processor stole goroutines from another.",
                   stats.steals);
  writer.AddMetric("preemptions_total", "Times that a goroutine was preempted.", stats.preemptions);
  writer.AddMetric("handoffs_total", "Times that a blocked thread gave up its processor.",
                   stats.handoffs);
  writer.BeginFamily("heuristics_total", "counter", "Times that each scheduling heuristic acted.");
  for (const auto& [name, count] : stats.heuristics) {
    writer.AddSample(absl::StrFormat(R"({name="%s"})", name), count);
  }
  writer.AddMetric("scheduling_latency_seconds",
                   "Time from wake-up to running, for a sample of wake-ups.",
                   stats.scheduling_latency);
  writer.AddMetric("stop_pause_seconds", "Time from a stop-the-world request to the restart.",
                   stats.stop_pauses);
  if (!stats.label_cpu_times.empty()) {
    writer.BeginFamily("label_cpu_seconds_total", "counter", "CPU time, by label.");
  }
  for (const auto& [key, value, cpu_time] : stats.label_cpu_times) {
    writer.AddSample(
        absl::StrFormat(R"({key="%s",value="%s"})", EscapeLabelValue(key), EscapeLabelValue(value)),
        ToSeconds(cpu_time));
  }
  for (const Stats::Extra& extra : stats.extras) {
    writer.AddMetric(extra.name, extra.help, extra.value);
  }
  return writer.TakeText();
}

}  // namespace weft
