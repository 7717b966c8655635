#include "weft/debug/internal/trace/perfetto_writer.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/debug/internal/text_sink.h"

namespace weft::internal {
namespace {

// The field numbers and enumerators of the messages in Perfetto's protos/perfetto/trace.
struct TraceField {
  enum { kPacket = 1 };
};
struct PacketField {
  enum {
    kTimestamp = 8,
    kSequenceId = 10,
    kTrackEvent = 11,
    kInternedData = 12,
    kSequenceFlags = 13,
    kTrackDescriptor = 60,
  };
};
struct SequenceFlag {
  enum { kStateCleared = 1, kNeedsState = 2 };
};
struct DescriptorField {
  enum {
    kUuid = 1,
    kName = 2,
    kParentUuid = 5,
    kCounter = 8,
    kChildOrdering = 11,
    kSiblingOrderRank = 12,
  };
};
constexpr int kExplicitChildOrdering = 3;
struct EventField {
  enum {
    kCategoryIids = 3,
    kDebugAnnotations = 4,
    kType = 9,
    kNameIid = 10,
    kTrackUuid = 11,
    kCounterValue = 30,
    kFlowIds = 47,
    kTerminatingFlowIds = 48,
  };
};
struct EventType {
  enum { kSliceBegin = 1, kSliceEnd, kInstant, kCounter };
};
struct AnnotationField {
  enum { kNameIid = 1, kStringValueIid = 17 };
};
struct InternedDataField {
  enum { kCategories = 1, kNames = 2, kAnnotationNames = 3, kAnnotationValues = 29 };
};
struct InternedStringField {
  enum { kIid = 1, kString };
};

constexpr std::size_t kMaxArgumentCount = 8;

}  // namespace

template <class F>
void PerfettoWriter::WritePacket(int sequence_flags, F write_fields) {
  FlushIfFull(buffer_, sink_);
  writer_.WriteMessage(TraceField::kPacket, [&] {
    writer_.WriteInteger(PacketField::kSequenceId, 1);
    if (sequence_flags != 0) writer_.WriteInteger(PacketField::kSequenceFlags, sequence_flags);
    write_fields();
  });
}

template <class F>
void PerfettoWriter::WriteEvent(int type, Track track, Nanos time, F write_fields) {
  // An event that ends a slice refers to no interned string.
  WritePacket(type == EventType::kSliceEnd ? 0 : SequenceFlag::kNeedsState, [&] {
    writer_.WriteInteger(PacketField::kTimestamp, time);
    writer_.WriteMessage(PacketField::kTrackEvent, [&] {
      writer_.WriteInteger(EventField::kType, type);
      writer_.WriteInteger(EventField::kTrackUuid, track.GetId());
      write_fields();
    });
  });
}

PerfettoWriter::PerfettoWriter(TextSink sink)
    : sink_(sink),
      categories_{InternedDataField::kCategories},
      names_{InternedDataField::kNames},
      argument_names_{InternedDataField::kAnnotationNames},
      argument_values_{InternedDataField::kAnnotationValues} {
  for (int group = Track::kProcessors; group <= Track::kRegions; ++group) {
    WritePacket(group == Track::kProcessors ? SequenceFlag::kStateCleared : 0, [&] {
      writer_.WriteMessage(PacketField::kTrackDescriptor, [&] {
        writer_.WriteInteger(DescriptorField::kUuid, group);
        writer_.WriteString(DescriptorField::kName,
                            Track::GetGroupName(static_cast<Track::Group>(group)));
        writer_.WriteInteger(DescriptorField::kChildOrdering, kExplicitChildOrdering);
      });
    });
  }
}

void PerfettoWriter::DeclareTrack(Track track, std::string_view name, bool is_counter) {
  WritePacket(/*sequence_flags=*/0, [&] {
    writer_.WriteMessage(PacketField::kTrackDescriptor, [&] {
      writer_.WriteInteger(DescriptorField::kUuid, track.GetId());
      writer_.WriteString(DescriptorField::kName, name);
      writer_.WriteInteger(DescriptorField::kParentUuid, track.group);
      writer_.WriteInteger(DescriptorField::kSiblingOrderRank, track.index);
      if (is_counter) writer_.WriteMessage(DescriptorField::kCounter, [] {});
    });
  });
}

void PerfettoWriter::WriteSlice(const TraceSlice& slice) {
  WEFT_CHECK(slice.arguments.size() <= kMaxArgumentCount);
  const EventName name = InternName(slice.category, slice.name);
  std::array<std::pair<std::uint64_t, std::uint64_t>, kMaxArgumentCount> argument_ids;
  std::size_t argument_count = 0;
  for (const TraceSlice::Argument& argument : slice.arguments) {
    if (argument.value.empty()) continue;
    argument_ids[argument_count++] = {Intern(argument_names_, argument.name),
                                      Intern(argument_values_, argument.value)};
  }
  WriteEvent(EventType::kSliceBegin, slice.track, slice.start_time, [&] {
    WriteName(name);
    for (const auto& ids : std::span(argument_ids).first(argument_count)) {
      writer_.WriteMessage(EventField::kDebugAnnotations, [&] {
        writer_.WriteInteger(AnnotationField::kNameIid, ids.first);
        writer_.WriteInteger(AnnotationField::kStringValueIid, ids.second);
      });
    }
    if (const std::uint64_t flow_id = std::exchange(incoming_flows_[slice.track.GetId()], 0)) {
      writer_.WriteFixed64(EventField::kTerminatingFlowIds, flow_id);
    }
  });
  WriteEvent(EventType::kSliceEnd, slice.track, slice.end_time, [] {});
}

void PerfettoWriter::WriteInstant(Track track, const char* category, std::string_view name,
                                  Nanos time) {
  const EventName event_name = InternName(category, name);
  WriteEvent(EventType::kInstant, track, time, [&] { WriteName(event_name); });
}

void PerfettoWriter::WriteFlow(const char* name, Track start_track, Nanos start_time,
                               Track end_track, Nanos /*end_time*/) {
  const EventName event_name = InternName("arrow", name);
  incoming_flows_[end_track.GetId()] = ++flow_count_;
  WriteEvent(EventType::kInstant, start_track, start_time, [&] {
    WriteName(event_name);
    writer_.WriteFixed64(EventField::kFlowIds, flow_count_);
  });
}

void PerfettoWriter::WriteCounter(Track track, std::string_view /*name*/, Nanos time,
                                  std::int64_t value) {
  WriteEvent(EventType::kCounter, track, time,
             [&] { writer_.WriteInteger(EventField::kCounterValue, value); });
}

void PerfettoWriter::Finish() { sink_(buffer_.view()); }

std::uint64_t PerfettoWriter::Intern(InternTable& table, std::string_view text) {
  const std::uint32_t old_size = table.strings.size();
  const std::uint64_t id = table.strings.Intern(text) + 1;  // The format reserves 0.
  if (table.strings.size() == old_size) return id;
  WritePacket(SequenceFlag::kNeedsState, [&] {
    writer_.WriteMessage(PacketField::kInternedData, [&] {
      writer_.WriteMessage(table.field, [&] {
        writer_.WriteInteger(InternedStringField::kIid, id);
        writer_.WriteString(InternedStringField::kString, text);
      });
    });
  });
  return id;
}

PerfettoWriter::EventName PerfettoWriter::InternName(const char* category, std::string_view name) {
  return {Intern(categories_, category), Intern(names_, name)};
}

void PerfettoWriter::WriteName(EventName name) {
  writer_.WriteInteger(EventField::kCategoryIids, name.category_id);
  writer_.WriteInteger(EventField::kNameIid, name.name_id);
}

}  // namespace weft::internal
