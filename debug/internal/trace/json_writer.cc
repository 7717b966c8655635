#include "weft/debug/internal/trace/json_writer.h"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/debug/internal/text_sink.h"

namespace weft::internal {

JsonWriter::JsonWriter(TextSink sink) : sink_(sink) {
  buffer_.Append(R"({"displayTimeUnit":"ns","traceEvents":[)");
  for (int group = Track::kProcessors; group <= Track::kRegions; ++group) {
    buffer_.Append(group == Track::kProcessors ? "\n" : ",\n",
                   R"({"ph":"M","name":"process_name","pid":)", group, R"(,"args":{"name":")",
                   Track::GetGroupName(static_cast<Track::Group>(group)), R"("}})");
  }
}

void JsonWriter::DeclareTrack(Track track, std::string_view name, bool is_counter) {
  if (is_counter) return;  // A counter belongs to its process, and each of its events names it.
  buffer_.Append(",\n", R"({"ph":"M","name":"thread_name")");
  AppendTrackIds(track);
  buffer_.Append(R"(,"args":{"name":)");
  AppendString(name);
  buffer_.Append("}}");
}

void JsonWriter::WriteSlice(const TraceSlice& slice) {
  BeginEvent("X", slice.track, slice.category, slice.name, slice.start_time);
  buffer_.Append(R"(,"dur":)");
  AppendMicroseconds(slice.end_time - slice.start_time);
  buffer_.Append(R"(,"args":{)");
  const char* separator = "";
  if (slice.goroutine_id != 0) {
    buffer_.Append(std::exchange(separator, ","), R"("goroutine":)", slice.goroutine_id);
  }
  for (const auto& [name, value] : slice.arguments) {
    if (value.empty()) continue;
    buffer_.Append(std::exchange(separator, ","), "\"", name, "\":");
    AppendString(value);
  }
  buffer_.Append("}}");
}

void JsonWriter::WriteInstant(Track track, const char* category, std::string_view name,
                              Nanos time) {
  BeginEvent("i", track, category, name, time);
  buffer_.Append(R"(,"s":"t"})");
}

void JsonWriter::WriteFlow(const char* name, Track start_track, Nanos start_time, Track end_track,
                           Nanos end_time) {
  ++flow_count_;
  BeginEvent("s", start_track, "arrow", name, start_time);
  buffer_.Append(R"(,"bp":"e","id":)", flow_count_, "}");
  BeginEvent("f", end_track, "arrow", name, end_time);
  buffer_.Append(R"(,"bp":"e","id":)", flow_count_, "}");
}

void JsonWriter::WriteCounter(Track track, std::string_view name, Nanos time, std::int64_t value) {
  BeginEvent("C", track, "level", name, time);
  buffer_.Append(R"(,"args":{"value":)", value, "}}");
}

void JsonWriter::Finish() {
  buffer_.Append("\n]}\n");
  sink_(buffer_.view());
}

void JsonWriter::BeginEvent(const char* phase, Track track, const char* category,
                            std::string_view name, Nanos time) {
  FlushIfFull(buffer_, sink_);
  buffer_.Append(",\n", R"({"ph":")", phase, R"(","cat":")", category, R"(","name":)");
  AppendString(name);
  AppendTrackIds(track);
  buffer_.Append(R"(,"ts":)");
  AppendMicroseconds(time);
}

// Viewers treat thread id 0 as the kernel's idle task, and require thread ids to be unique across
// processes.
void JsonWriter::AppendTrackIds(Track track) {
  constexpr int kGroupSpacing = 1'000'000;
  buffer_.Append(R"(,"pid":)", static_cast<int>(track.group), R"(,"tid":)",
                 (track.group * kGroupSpacing) + track.index);
}

void JsonWriter::AppendString(std::string_view text) {
  buffer_.Append("\"");
  for (const char character : text) {
    if (character == '"' || character == '\\') *buffer_.Extend(1) = '\\';
    *buffer_.Extend(1) = character;
  }
  buffer_.Append("\"");
}

void JsonWriter::AppendMicroseconds(Nanos nanos) {
  const Nanos fraction = nanos % kMicrosecond;
  buffer_.Append(nanos / kMicrosecond, ".", fraction / 100, fraction / 10 % 10, fraction % 10);
}

}  // namespace weft::internal
