#ifndef WEFT_DEBUG_INTERNAL_TRACE_JSON_WRITER_H_
#define WEFT_DEBUG_INTERNAL_TRACE_JSON_WRITER_H_

#include <cstdint>
#include <string_view>

#include "weft/base/clock.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/text_sink.h"
#include "weft/debug/internal/trace/trace_writer.h"

namespace weft::internal {

// Writes the JSON Trace Event Format, in which a group is a process and a track is a thread. It
// does not call malloc.
class JsonWriter final : public TraceWriter {
 public:
  explicit JsonWriter(TextSink sink);

  bool omits_repeated_slices() const override { return false; }
  void DeclareTrack(Track track, std::string_view name, bool is_counter) override;
  void WriteSlice(const TraceSlice& slice) override;
  void WriteInstant(Track track, const char* category, std::string_view name, Nanos time) override;
  void WriteFlow(const char* name, Track start_track, Nanos start_time, Track end_track,
                 Nanos end_time) override;
  void WriteCounter(Track track, std::string_view name, Nanos time, std::int64_t value) override;
  void Finish() override;

 private:
  // Leaves the event's object open.
  void BeginEvent(const char* phase, Track track, const char* category, std::string_view name,
                  Nanos time);
  void AppendTrackIds(Track track);
  void AppendString(std::string_view text);
  void AppendMicroseconds(Nanos nanos);

  TextSink sink_;
  ByteBuffer buffer_;
  std::int64_t flow_count_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_JSON_WRITER_H_
