#include "weft/debug/http/timeline_picture.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "weft/base/clock.h"
#include "weft/debug/http/html.h"

namespace weft::internal {
namespace {

// Lengths are in pixels.
constexpr int kPictureWidth = 1000;
constexpr int kLeftMargin = 40;
constexpr int kTopMargin = 20;
constexpr int kPlotWidth = kPictureWidth - kLeftMargin;
constexpr int kRowHeight = 26;
constexpr int kBarHeight = 20;
constexpr double kCharacterWidth = 7;

// About a pixel. A bar that would be hidden by the previous one is omitted, to keep the page small.
constexpr Nanos kMinBarSpacing = 50 * kMicrosecond;

constexpr std::array kGoroutineColors = {"#8ecae6", "#b5e48c", "#ffd166", "#cdb4db",
                                         "#f7b2ad", "#83d6c3", "#e0c3a0"};

}  // namespace

void TimelinePicture::WriteSlice(const TraceSlice& slice) {
  if (slice.track.group != Track::kProcessors) return;
  end_time_ = std::max(end_time_, slice.end_time);
  std::vector<Bar>& row = rows_[slice.track.index];
  if (!row.empty() && slice.end_time < row.back().start_time + kMinBarSpacing) return;
  std::string tooltip = absl::StrCat(EscapeHtml(slice.name), "\n",
                                     (slice.end_time - slice.start_time) / kMicrosecond, " µs");
  for (const auto& [name, value] : slice.arguments) {
    if (!value.empty()) absl::StrAppend(&tooltip, "\n", name, ": ", EscapeHtml(value));
  }
  row.push_back({slice.start_time, slice.end_time, slice.goroutine_id, std::string(slice.name),
                 std::move(tooltip)});
}

void TimelinePicture::Finish() {
  svg_ = absl::StrFormat(
      R"(<svg viewBox="0 0 %d %d" font-size="11" role="img" aria-label="goroutines on processors">)",
      kPictureWidth, kTopMargin + (rows_.size() * kRowHeight));
  const Nanos tick_interval = (1 + (end_time_ / (100 * kMillisecond))) * 10 * kMillisecond;
  for (Nanos time = 0; time < end_time_ - (tick_interval / 2); time += tick_interval) {
    absl::StrAppendFormat(&svg_, R"(<text x="%.1f" y="12">| %d ms</text>)", GetX(time),
                          time / kMillisecond);
  }
  for (int y = kTopMargin; const auto& [processor_id, row] : rows_) {
    absl::StrAppendFormat(&svg_,
                          R"(<text x="0" y="%d">P%d</text>)"
                          R"(<rect x="%d" y="%d" width="%d" height="%d" fill="#f1f3f5"/>)",
                          y + 14, processor_id, kLeftMargin, y, kPlotWidth, kBarHeight);
    for (const Bar& bar : row) DrawBar(bar, y);
    y += kRowHeight;
  }
  svg_ += "</svg>\n";
}

double TimelinePicture::GetX(Nanos time) const {
  return kLeftMargin + (kPlotWidth * static_cast<double>(time) / static_cast<double>(end_time_));
}

void TimelinePicture::DrawBar(const Bar& bar, int y) {
  const double x = GetX(bar.start_time);
  const double width = std::max(GetX(bar.end_time) - x, 1.0);
  absl::StrAppendFormat(
      &svg_, R"(<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"><title>%s</title></rect>)",
      x, y, width, kBarHeight, kGoroutineColors[bar.goroutine_id % kGoroutineColors.size()],
      bar.tooltip);
  if (width < kCharacterWidth * static_cast<double>(bar.name.size())) return;
  absl::StrAppendFormat(&svg_, R"(<text x="%.1f" y="%d" pointer-events="none">%s</text>)", x + 3,
                        y + 14, EscapeHtml(bar.name));
}

}  // namespace weft::internal
