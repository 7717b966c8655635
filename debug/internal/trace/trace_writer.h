#ifndef WEFT_DEBUG_INTERNAL_TRACE_TRACE_WRITER_H_
#define WEFT_DEBUG_INTERNAL_TRACE_TRACE_WRITER_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "weft/base/clock.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/text_sink.h"

namespace weft::internal {

// A row of the timeline.
struct Track {
  enum Group { kProcessors = 1, kMachines, kRuntime, kRegions };

  static constexpr const char* GetGroupName(Group group) {
    constexpr const char* kNames[] = {"Processors", "Machines", "Runtime", "Regions"};
    return kNames[group - kProcessors];
  }

  // Returns a small number that is unique to this track, and greater than every Group.
  std::uint64_t GetId() const { return ((index + std::uint64_t{1}) * kRegions) + group; }

  Group group;
  int index;
};

struct TraceSlice {
  struct Argument {
    const char* name;
    std::string_view value;  // The argument is omitted if this is empty.
  };

  Track track;
  const char* category;
  std::string_view name;
  Nanos start_time;
  Nanos end_time;
  std::uint64_t goroutine_id = 0;  // 0 unless the slice is a goroutine's run.
  std::span<const Argument> arguments{};
};

// Passes the contents of `buffer` to `sink`, and empties it, once it is large enough for one write.
inline void FlushIfFull(ByteBuffer& buffer, TextSink sink) {
  if (buffer.size() < 64 << 10) return;
  sink(buffer.view());
  buffer.Truncate(0);
}

// One format of a trace. Every string that it gets is valid UTF-8 with no control characters.
class TraceWriter {
 public:
  // Returns whether to omit a machine's slice that only repeats its processor's.
  virtual bool omits_repeated_slices() const = 0;

  // It precedes the first use of `track`.
  virtual void DeclareTrack(Track track, std::string_view name, bool is_counter) = 0;

  // A slice is written when it ends, so after the slices that it contains.
  virtual void WriteSlice(const TraceSlice& slice) = 0;
  virtual void WriteInstant(Track track, const char* category, std::string_view name,
                            Nanos time) = 0;
  // A viewer draws a flow as an arrow. It starts inside a slice, and ends where the next slice that
  // is written to `end_track` starts.
  virtual void WriteFlow(const char* name, Track start_track, Nanos start_time, Track end_track,
                         Nanos end_time) = 0;
  virtual void WriteCounter(Track track, std::string_view name, Nanos time, std::int64_t value) = 0;

  // Completes the output.
  virtual void Finish() = 0;

 protected:
  ~TraceWriter() = default;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_TRACE_WRITER_H_
