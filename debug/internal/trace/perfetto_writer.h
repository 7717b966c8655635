#ifndef WEFT_DEBUG_INTERNAL_TRACE_PERFETTO_WRITER_H_
#define WEFT_DEBUG_INTERNAL_TRACE_PERFETTO_WRITER_H_

#include <cstdint>
#include <string_view>

#include "weft/base/clock.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/proto_writer.h"
#include "weft/debug/internal/string_table.h"
#include "weft/debug/internal/text_sink.h"
#include "weft/debug/internal/trace/trace_writer.h"

namespace weft::internal {

// Writes Perfetto's binary format: one sequence of TrackEvent packets, in which every string is
// interned. Packets are not in order of time, which Perfetto allows. It does not call malloc.
class PerfettoWriter final : public TraceWriter {
 public:
  explicit PerfettoWriter(TextSink sink);

  bool omits_repeated_slices() const override { return true; }
  void DeclareTrack(Track track, std::string_view name, bool is_counter) override;
  void WriteSlice(const TraceSlice& slice) override;
  void WriteInstant(Track track, const char* category, std::string_view name, Nanos time) override;
  void WriteFlow(const char* name, Track start_track, Nanos start_time, Track end_track,
                 Nanos end_time) override;
  void WriteCounter(Track track, std::string_view name, Nanos time, std::int64_t value) override;
  void Finish() override;

 private:
  // One of the sequence's tables of strings.
  struct InternTable {
    const int field;  // In the message InternedData.
    StringTable strings{};
  };

  // The two ids that an event with a name has.
  struct EventName {
    std::uint64_t category_id;
    std::uint64_t name_id;
  };

  // These write a packet for each new string, so no packet may be open.
  std::uint64_t Intern(InternTable& table, std::string_view text);
  EventName InternName(const char* category, std::string_view name);

  template <class F>
  void WritePacket(int sequence_flags, F write_fields);
  template <class F>
  void WriteEvent(int type, Track track, Nanos time, F write_fields);
  void WriteName(EventName name);

  TextSink sink_;
  ByteBuffer buffer_;
  ProtoWriter writer_{buffer_};
  InternTable categories_;
  InternTable names_;
  InternTable argument_names_;
  InternTable argument_values_;
  std::uint64_t flow_count_ = 0;
  IdMap<std::uint64_t> incoming_flows_;  // By track id: the flow that ends at its next slice.
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_PERFETTO_WRITER_H_
