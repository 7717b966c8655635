#include "weft/debug/http/status_page.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "weft/base/time.h"
#include "weft/debug/http/html.h"
#include "weft/debug/http/timeline_picture.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/symbolizer.h"
#include "weft/debug/internal/trace/trace_session.h"
#include "weft/debug/stats.h"
#include "weft/sync/context.h"

namespace weft::internal {
namespace {

constexpr Duration kTimelineDuration = std::chrono::milliseconds(50);
constexpr std::size_t kMaxGroupCount = 50;

std::string RenderPage(std::string_view title, std::string_view body) {
  return absl::StrCat(R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>)",
                      title, R"(</title>
<style>
body { font: 14px sans-serif; margin: 1.5em auto; max-width: 1000px; padding: 0 1em; color: #212529 }
h2 { font-size: 1.15em; margin-top: 1.6em }
table { border-collapse: collapse }
th, td { padding: 3px 12px 3px 0; text-align: left; vertical-align: top }
th { border-bottom: 1px solid #adb5bd }
th, .number, .state { white-space: nowrap }
.number { text-align: right }
.bar { background: #1d4ed8; height: 12px; min-width: 1px }
summary, pre { font: 13px monospace; margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
</style>
<h1>)",
                      title, "</h1>\n", body, "</html>\n");
}

std::string FormatDuration(Duration duration) {
  if (duration == Duration::max()) return "any";
  const double nanos = static_cast<double>(duration.count());
  if (nanos < 1e3) return absl::StrFormat("%.3g ns", nanos);
  if (nanos < 1e6) return absl::StrFormat("%.3g µs", nanos / 1e3);
  if (nanos < 1e9) return absl::StrFormat("%.3g ms", nanos / 1e6);
  return absl::StrFormat("%.2f s", nanos / 1e9);
}

std::string RenderSummary(const Stats& stats) {
  const Stats::Goroutines& goroutines = stats.goroutines;
  return absl::StrFormat(
      "<p>%d goroutines: %d running, %d runnable, %d preempted, %d waiting, %d in system calls. "
      "%d processors, %d threads.</p>\n"
      R"(<p><a href="pprof/">Profiles</a> · <a href="../metrics">Metrics</a></p>)"
      "\n",
      goroutines.total(), goroutines.running, goroutines.runnable, goroutines.preempted,
      goroutines.waiting, goroutines.syscall, stats.procs, stats.threads);
}

std::string RenderLatencyHistogram(const Histogram& histogram) {
  std::string html = "<h2>Scheduling latency</h2>\n";
  if (histogram.count() == 0) return html + "<p>No wake-up has been sampled yet.</p>\n";
  absl::StrAppendFormat(&html,
                        "<p>%d sampled wake-ups. Half took at most %s, and 99%% at most %s.</p>\n"
                        "<table><tr><th class=number>At most<th class=number>Wake-ups<th>\n",
                        histogram.count(), FormatDuration(histogram.Quantile(0.5)),
                        FormatDuration(histogram.Quantile(0.99)));
  std::span<const Histogram::Bucket> buckets = histogram.buckets;
  while (buckets.front().count == 0) buckets = buckets.subspan(1);
  while (buckets.back().count == 0) buckets = buckets.first(buckets.size() - 1);
  const std::int64_t max_count = std::ranges::max(buckets, {}, &Histogram::Bucket::count).count;
  for (const auto& [upper_bound, count] : buckets) {
    constexpr std::int64_t kMaxBarPixels = 400;
    absl::StrAppend(&html, "<tr><td class=number>", FormatDuration(upper_bound),
                    "<td class=number>", count, "<td>");
    if (count == 0) continue;
    absl::StrAppend(&html, "<div class=bar style=\"width:", count * kMaxBarPixels / max_count,
                    "px\"></div>\n");
  }
  return html + "</table>\n";
}

std::string RenderLabelCpuTimes(std::span<const Stats::LabelCpuTime> totals) {
  if (totals.empty()) return "";
  std::string html =
      "<h2>CPU time by label</h2>\n<table><tr><th>Key<th>Value<th class=number>CPU time\n";
  for (const auto& [key, value, cpu_time] : totals) {
    absl::StrAppend(&html, "<tr><td>", EscapeHtml(key), "<td>",
                    value.empty() ? "<i>none</i>" : EscapeHtml(value), "<td class=number>",
                    FormatDuration(cpu_time), "\n");
  }
  return html + "</table>\n";
}

// Shows the program's innermost frame, which expands to the whole stack.
std::string RenderStack(std::span<const std::uintptr_t> stack, Symbolizer& symbolizer) {
  if (stack.empty()) return "<i>no stack</i>";
  const std::uintptr_t call_site = symbolizer.DropLibraryFrames(stack).front();
  std::string html = absl::StrCat(
      "<details><summary>", EscapeHtml(symbolizer.GetFunctionName(call_site)), "</summary><pre>");
  for (const std::uintptr_t return_address : stack) {
    const std::string_view name = symbolizer.GetFunctionName(return_address);
    if (!IsInvokeWrapper(name)) absl::StrAppend(&html, EscapeHtml(name), "\n");
  }
  return html + "</pre></details>";
}

[[gnu::noinline]] std::string RenderGoroutineGroups() {
  struct Group {
    const GoroutineSnapshot::Entry* first_entry;
    std::size_t size;
  };
  GoroutineSnapshot snapshot;
  snapshot.AddAllGoroutines(__builtin_return_address(0));
  std::vector<Group> groups;
  absl::flat_hash_map<std::pair<std::size_t, std::string_view>, std::size_t> group_indexes;
  for (const GoroutineSnapshot::Entry& entry : snapshot.entries()) {
    const auto [position, is_new] = group_indexes.try_emplace(
        {entry.key_hash, snapshot.GetLabels(entry).encoded()}, groups.size());
    if (is_new) groups.push_back({&entry, 0});
    ++groups[position->second].size;
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::size);

  std::string html =
      "<h2>Goroutines, by stack and labels</h2>\n"
      "<table><tr><th class=number>Count<th>State<th>Call site<th>Name of one<th>Labels\n";
  Symbolizer symbolizer;
  for (const auto& [entry, size] : groups | std::views::take(kMaxGroupCount)) {
    const GoroutineSnapshot::GroupKey& key = snapshot.GetGroupKey(*entry);
    absl::StrAppend(&html, "<tr><td class=number>", size, "<td class=state>", key.state, "<td>",
                    RenderStack(key.stack.frames(), symbolizer), "<td>",
                    EscapeHtml(snapshot.GetGoroutineName(*entry)), "<td>");
    for (const Label label : snapshot.GetLabels(*entry)) {
      absl::StrAppend(&html, EscapeHtml(label.key), "=", EscapeHtml(label.value), "<br>");
    }
    html += "\n";
  }
  html += "</table>\n";
  if (groups.size() > kMaxGroupCount) {
    absl::StrAppend(
        &html, "<p>", groups.size() - kMaxGroupCount,
        R"( smaller groups are in the <a href="pprof/goroutine?debug=1">dump</a>.</p>)");
  }
  return html;
}

std::string RenderTimeline(const Context& context) {
  TimelinePicture picture;
  const absl::Status status = RecordTraceTo(picture, context, kTimelineDuration);
  return absl::StrCat(
      "<h2>Timeline</h2>\n",
      status.ok() ? picture.svg() : absl::StrCat("<p>", EscapeHtml(status.message()), "</p>\n"));
}

}  // namespace

std::string RenderProfileIndex() {
  static constexpr std::array<std::pair<const char*, const char*>, 9> kLinks = {{
      {"profile?seconds=30", "CPU time"},
      {"wallclock?seconds=30", "all time, as running, runnable, waiting or in the kernel"},
      {"block?seconds=30", "time spent waiting, by call site and reason"},
      {"mutex?seconds=30", "time spent waiting for locks, charged to their holders"},
      {"goroutine", "all goroutines"},
      {"goroutine?debug=1", "all goroutines, as text"},
      {"goroutineleak", "goroutines that can never run again"},
      {"goroutineleak?debug=1", "the same, as text"},
      {"trace?seconds=1", "a trace, for Perfetto"},
  }};
  std::string html = "<p>Open a profile with <code>go tool pprof URL</code>.</p>\n<table>\n";
  for (const auto& [link, description] : kLinks) {
    absl::StrAppend(&html, "<tr><td><a href=\"", link, "\">", link, "</a><td>", description, "\n");
  }
  return RenderPage("weft profiles", html + R"(</table><p><a href="../status">Status</a></p>)");
}

std::string RenderStatusPage(const Context& context) {
  const Stats stats = ReadStats();
  return RenderPage("weft status", absl::StrCat(RenderSummary(stats), RenderTimeline(context),
                                                RenderGoroutineGroups(),
                                                RenderLabelCpuTimes(stats.label_cpu_times),
                                                RenderLatencyHistogram(stats.scheduling_latency)));
}

}  // namespace weft::internal
