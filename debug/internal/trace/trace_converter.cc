// Converts pairs of recorded events into slices and flows. Either event of a pair may be missing,
// because the ring buffers overwrite old events.

#include "weft/debug/internal/trace/trace_converter.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/escaped_text.h"
#include "weft/base/page_vector.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/dump_printer.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/string_table.h"
#include "weft/debug/internal/symbolizer.h"
#include "weft/debug/internal/text_sink.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {
namespace {

constexpr int kNoId = TraceEvent::kNoId;

Track GetProcessorTrack(int processor_id) { return {Track::kProcessors, processor_id}; }

// Formats the strings that events refer to, each of them once. A result is valid until the next
// call of the same method.
class EventStrings {
 public:
  explicit EventStrings(const Recording& recording) : recording_(recording) {}

  std::string_view GetName(std::uint32_t text_index) {
    return names_.Get(text_index, [&](TextSink sink) {
      sink(EscapedText(recording_.GetText(text_index).name, EscapedText::kUnquoted).c_str());
    });
  }

  std::string_view GetLabels(std::uint32_t text_index) {
    return labels_.Get(text_index, [&](TextSink sink) {
      const LabelSet labels = recording_.GetText(text_index).labels;
      if (!labels.empty()) PrintLabels(sink, labels);
    });
  }

  std::string_view GetStartSite(std::uintptr_t return_address) {
    return start_sites_.Get(return_address,
                            [&](TextSink sink) { PrintEscapedFrame(sink, return_address); });
  }

  std::string_view GetWaitSite(std::uint32_t stack_id) {
    return wait_sites_.Get(stack_id, [&](TextSink sink) {
      const auto stack = symbolizer_.DropLibraryFrames(recording_.stacks->GetStack(stack_id));
      if (!stack.empty()) PrintEscapedFrame(sink, stack.front());
    });
  }

 private:
  class Cache {
   public:
    template <class F>
    std::string_view Get(std::uint64_t key, F print) {
      if (key == 0) return {};
      if (const std::uint32_t* index = indexes_.Find(key)) return strings_[*index];
      scratch_.Truncate(0);
      print([&](std::string_view chunk) { scratch_.AppendBytes(chunk); });
      return strings_[indexes_[key] = strings_.Intern(scratch_.view())];
    }

   private:
    IdMap<std::uint32_t> indexes_;
    StringTable strings_;
    ByteBuffer scratch_;
  };

  static void PrintEscapedFrame(TextSink sink, std::uintptr_t return_address) {
    PrintFrame(
        [&](std::string_view chunk) { sink(EscapedText(chunk, EscapedText::kUnquoted).c_str()); },
        return_address);
  }

  const Recording& recording_;
  Symbolizer symbolizer_;
  Cache names_;
  Cache labels_;
  Cache start_sites_;
  Cache wait_sites_;
};

// Declares tracks, and clips the output to the events from `min_time` on.
class Timeline {
 public:
  Timeline(TraceWriter& writer, Nanos min_time) : writer_(writer), min_time_(min_time) {}

  Nanos min_time() const { return min_time_; }

  Track GetRuntimeTrack(std::string_view name, bool is_counter = false) {
    const Track track = {Track::kRuntime, static_cast<int>(runtime_tracks_.Intern(name))};
    if (MarkDeclared(track)) writer_.DeclareTrack(track, name, is_counter);
    return track;
  }

  // `depth` is the number of slices that contain `slice`. It keeps their clipped starts in order.
  void WriteSlice(TraceSlice slice, int depth = 0) {
    slice.start_time = std::max(slice.start_time, min_time_ + depth);
    if (slice.end_time < slice.start_time) return;
    DeclareTrack(slice.track);
    writer_.WriteSlice(slice);
  }

  void WriteInstant(Track track, const char* category, std::string_view name, Nanos time) {
    if (time < min_time_) return;
    DeclareTrack(track);
    writer_.WriteInstant(track, category, name, time);
  }

  void WriteFlow(const char* name, Track start_track, Nanos start_time, Track end_track,
                 Nanos end_time) {
    if (start_time < min_time_) return;
    DeclareTrack(start_track);
    DeclareTrack(end_track);
    writer_.WriteFlow(name, start_track, start_time, end_track, end_time);
  }

  void WriteCounter(std::string_view name, Nanos time, std::int64_t value) {
    if (time < min_time_) return;
    writer_.WriteCounter(GetRuntimeTrack(name, /*is_counter=*/true), name, time, value);
  }

 private:
  // Returns false if `track` was already marked.
  bool MarkDeclared(Track track) { return !std::exchange(declared_tracks_[track.GetId()], true); }

  void DeclareTrack(Track track) {
    if (!MarkDeclared(track)) return;
    ByteBuffer name;
    if (track.group == Track::kRegions) {
      name.Append("regions");  // Perfetto merges the tracks that have the same name.
    } else {
      name.Append(track.group == Track::kProcessors ? "P" : "M", track.index);
    }
    writer_.DeclareTrack(track, name.view(), /*is_counter=*/false);
  }

  TraceWriter& writer_;
  const Nanos min_time_;
  StringTable runtime_tracks_;
  IdMap<bool> declared_tracks_;
};

// Converts TraceRegions and ScopedLabels. A goroutine has a track from the start of its outermost
// region to the end, after which another goroutine reuses that track.
class RegionConverter {
 public:
  RegionConverter(Timeline& timeline, EventStrings& strings)
      : timeline_(timeline), strings_(strings) {}

  void BeginRegion(const Recording::Entry& event) {
    Owner& owner = owners_[event.goroutine_id];
    if (owner.depth == 0) owner.track_index = AllocateTrack();
    open_regions_[GetRegionKey(owner)] = {.start_time = event.time,
                                          .text_index = event.text_index,
                                          .is_label_scope = event.type == Event::kLabelsBegin};
    ++owner.depth;
  }

  void EndRegion(std::uint64_t owner_id, Nanos now) {
    Owner* owner = owners_.Find(owner_id);
    if (owner == nullptr) return;  // The region began before the trace.
    WriteInnermost(owner_id, *owner, now);
    if (owner->depth != 0) return;
    free_tracks_.push_back(owner->track_index);
    owners_.Erase(owner_id);
  }

  void EndAllRegions(Nanos now) {
    owners_.ForEach([&](std::uint64_t owner_id, Owner& owner) {
      while (owner.depth != 0) WriteInnermost(owner_id, owner, now);
    });
  }

 private:
  struct Owner {
    int track_index;
    int depth;
  };

  struct OpenRegion {
    Nanos start_time;
    std::uint32_t text_index;
    bool is_label_scope;
  };

  static std::uint64_t GetRegionKey(const Owner& owner) {
    return ((owner.track_index + std::uint64_t{1}) << 32) + owner.depth;
  }

  int AllocateTrack() {
    if (free_tracks_.empty()) return track_count_++;
    const int index = free_tracks_.back();
    free_tracks_.pop_back();
    return index;
  }

  void WriteInnermost(std::uint64_t owner_id, Owner& owner, Nanos now) {
    --owner.depth;
    const OpenRegion region = open_regions_[GetRegionKey(owner)];
    owner_name_.Truncate(0);
    owner_name_.Append((owner_id & kThreadIdFlag) != 0 ? "thread " : "G",
                       owner_id & ~kThreadIdFlag);
    const TraceSlice::Argument argument = {"on", owner_name_.view()};
    timeline_.WriteSlice({.track = {Track::kRegions, owner.track_index},
                          .category = region.is_label_scope ? "labels" : "region",
                          .name = region.is_label_scope ? strings_.GetLabels(region.text_index)
                                                        : strings_.GetName(region.text_index),
                          .start_time = region.start_time,
                          .end_time = now,
                          .arguments = {&argument, 1}},
                         owner.depth);
  }

  Timeline& timeline_;
  EventStrings& strings_;
  IdMap<Owner> owners_;  // By RecordedEvent::goroutine_id.
  IdMap<OpenRegion> open_regions_;
  PageVector<int> free_tracks_;
  int track_count_ = 0;
  ByteBuffer owner_name_;
};

class TraceConverter {
 public:
  TraceConverter(const Recording& recording, Nanos window, TraceWriter& writer)
      : recording_(recording),
        omits_repeated_slices_(writer.omits_repeated_slices()),
        timeline_(writer, std::max(recording.first_complete_time, recording.end_time - window)) {}

  void ConvertEvents() {
    if (recording_.first_complete_time != 0 &&
        recording_.first_complete_time == timeline_.min_time()) {
      timeline_.WriteInstant(timeline_.GetRuntimeTrack("trace"), "trace",
                             "earlier events were overwritten", timeline_.min_time());
    }
    // Events get distinct times, because a viewer orders those with equal times by position.
    Nanos now = 0;
    for (Recording::Entry event : recording_.events) {
      event.time = now = std::max(event.time, now + 1);
      ConvertEvent(event);
    }
    now = std::max(recording_.end_time, now);
    machines_.ForEach([&](auto /*key*/, MachineState& machine) {
      EndGoroutineSlice(machine, now, {"the trace ended"});
    });
    regions_.EndAllRegions(now);
  }

 private:
  // The open slices of one machine.
  struct MachineState {
    Track track = {Track::kMachines, 0};
    std::uint64_t goroutine_id = 0;  // Zero if no goroutine is on the machine.
    std::uint32_t text_index = 0;
    std::int64_t start_site = 0;
    Nanos goroutine_start_time = 0;
    int processor_id = kNoId;
    Nanos processor_start_time = 0;
    // The name of a slice inside the goroutine's slice, such as a blocking call, or null.
    const char* nested_slice = nullptr;
    Nanos nested_slice_start_time = 0;
    bool has_had_nested_slice = false;
  };

  // The start of a flow that ends where the goroutine next runs.
  struct PendingFlow {
    const char* name;
    Track track;
    Nanos time;
  };

  struct SliceEnd {
    const char* reason;
    std::uint32_t wait_stack_id = 0;
  };

  // MachineState::nested_slice is compared with this by address.
  static constexpr char kBlockingCallSlice[] = "call";

  void ConvertEvent(const Recording::Entry& event) {
    const Nanos now = event.time;
    MachineState& machine = machines_[event.machine_id - kNoId + 1];
    machine.track = {Track::kMachines, event.machine_id};
    switch (event.type) {
      case Event::kStart:
        return BeginFlow(machine, event, "start");
      case Event::kWake:
        return BeginFlow(machine, event, "wake");
      case Event::kRun:
        return BeginGoroutineSlice(machine, event);
      case Event::kPark:
        return EndGoroutineSlice(machine, now, {ToString(event.wait.reason), event.wait.stack_id});
      case Event::kYield:
        return EndGoroutineSlice(machine, now, {"yield"});
      case Event::kExit:
        return EndGoroutineSlice(machine, now, {"exit"});
      case Event::kYieldOnRequest:
        if (machine.processor_id != kNoId) {
          timeline_.WriteInstant(GetProcessorTrack(machine.processor_id), "preempt", "preempt",
                                 now);
        }
        return EndGoroutineSlice(machine, now, {"preempt"});
      case Event::kPreempt:
        return ConvertRetake(machine, event, "preempt", "preempted");
      case Event::kHandOff:
        return ConvertRetake(machine, event, "handoff", "blocked");
      case Event::kCallBegin:
        return SetNestedSlice(machine, now, kBlockingCallSlice);
      case Event::kCallEnd:
        return SetNestedSlice(machine, now, machine.processor_id == kNoId ? "needs a P" : nullptr);
      case Event::kSteal:
        name_.Truncate(0);
        name_.Append("steal from P", event.value);
        return timeline_.WriteInstant(GetProcessorTrack(event.processor_id), "steal", name_.view(),
                                      now);
      case Event::kSpan:
        return timeline_.WriteSlice(
            {timeline_.GetRuntimeTrack(event.name), "runtime", event.name, now - event.value, now});
      case Event::kCounter:
        return timeline_.WriteCounter(event.name, now, event.value);
      case Event::kRegionBegin:
      case Event::kLabelsBegin:
        // The end of an earlier region may have been overwritten in another buffer.
        if (now >= recording_.first_complete_time) regions_.BeginRegion(event);
        return;
      case Event::kRegionEnd:
      case Event::kLabelsEnd:
        return regions_.EndRegion(event.goroutine_id, now);
    }
  }

  void BeginFlow(const MachineState& waker, const RecordedEvent& event, const char* name) {
    Track track = GetProcessorTrack(waker.processor_id);
    if (waker.processor_id == kNoId) {
      track = event.machine_id == kNoId ? timeline_.GetRuntimeTrack("other threads") : waker.track;
      // A flow must start inside a slice. In the compact format, it has an event of its own.
      if (!omits_repeated_slices_) {
        timeline_.WriteSlice({track, "wake", name, event.time, event.time});
      }
    }
    pending_flows_[event.goroutine_id] = {name, track, event.time};
  }

  void BeginGoroutineSlice(MachineState& machine, const Recording::Entry& event) {
    if (machine.goroutine_id != event.goroutine_id) {
      machine = {.track = machine.track,
                 .goroutine_id = event.goroutine_id,
                 .text_index = event.text_index,
                 .start_site = event.value,
                 .goroutine_start_time = event.time};
    } else if (machine.processor_id == event.processor_id || event.processor_id == kNoId) {
      return;  // AddEventListener has repeated the event.
    }
    if (machine.nested_slice != kBlockingCallSlice) SetNestedSlice(machine, event.time, nullptr);
    machine.processor_id = event.processor_id;
    machine.processor_start_time = event.time;
    const PendingFlow* flow = pending_flows_.Find(event.goroutine_id);
    if (flow != nullptr && event.processor_id != kNoId) {
      timeline_.WriteFlow(flow->name, flow->track, flow->time,
                          GetProcessorTrack(event.processor_id), event.time);
    }
    pending_flows_.Erase(event.goroutine_id);
  }

  void EndGoroutineSlice(MachineState& machine, Nanos now, SliceEnd end) {
    SetNestedSlice(machine, now, nullptr);
    const bool is_repeated = !machine.has_had_nested_slice && machine.processor_id != kNoId;
    EndProcessorSlice(machine, now, end);
    if (machine.goroutine_id != 0 && !(is_repeated && omits_repeated_slices_)) {
      WriteGoroutineSlice(machine, machine.track, machine.goroutine_start_time, now, end);
    }
    machine.goroutine_id = 0;
  }

  // The machine loses its processor and keeps its goroutine.
  void ConvertRetake(MachineState& machine, const RecordedEvent& event, const char* reason,
                     const char* nested_slice) {
    timeline_.WriteInstant(GetProcessorTrack(event.processor_id), reason, reason, event.time);
    EndProcessorSlice(machine, event.time, {reason});
    if (machine.nested_slice == nullptr) SetNestedSlice(machine, event.time, nested_slice);
  }

  void EndProcessorSlice(MachineState& machine, Nanos now, SliceEnd end) {
    if (machine.processor_id == kNoId) return;
    const Track track = GetProcessorTrack(std::exchange(machine.processor_id, kNoId));
    WriteGoroutineSlice(machine, track, machine.processor_start_time, now, end);
  }

  // Ends the machine's nested slice, if any, and begins one called `name` unless that is null.
  void SetNestedSlice(MachineState& machine, Nanos now, const char* name) {
    if (const char* previous = std::exchange(machine.nested_slice, name)) {
      timeline_.WriteSlice(
          {machine.track, previous, previous, machine.nested_slice_start_time, now}, /*depth=*/1);
      machine.has_had_nested_slice = true;
    }
    machine.nested_slice_start_time = now;
  }

  void WriteGoroutineSlice(const MachineState& machine, Track track, Nanos start_time,
                           Nanos end_time, SliceEnd end) {
    if (end_time < timeline_.min_time()) return;
    const std::string_view goroutine_name = strings_.GetName(machine.text_index);
    name_.Truncate(0);
    name_.Append("G", machine.goroutine_id, goroutine_name.empty() ? "" : " ", goroutine_name);
    const std::array<TraceSlice::Argument, 4> arguments = {{
        {"until", end.reason},
        {"waits in", strings_.GetWaitSite(end.wait_stack_id)},
        {"created by", strings_.GetStartSite(machine.start_site)},
        {"labels", strings_.GetLabels(machine.text_index)},
    }};
    timeline_.WriteSlice({.track = track,
                          .category = "goroutine",
                          .name = name_.view(),
                          .start_time = start_time,
                          .end_time = end_time,
                          .goroutine_id = machine.goroutine_id,
                          .arguments = arguments});
  }

  const Recording& recording_;
  const bool omits_repeated_slices_;
  Timeline timeline_;
  EventStrings strings_{recording_};
  RegionConverter regions_{timeline_, strings_};
  IdMap<MachineState> machines_;      // By machine id, with an offset that makes it positive.
  IdMap<PendingFlow> pending_flows_;  // By goroutine id.
  ByteBuffer name_;                   // Of the event that is being written.
};

}  // namespace

void ConvertRecording(const Recording& recording, Nanos window, TraceWriter& writer) {
  TraceConverter(recording, window, writer).ConvertEvents();
  writer.Finish();
}

}  // namespace weft::internal
