// A buffer is copied while it is written, as under a sequence lock:
//
//   writer                            reader
//   release fence                     read write_count, with acquire
//   write an event's slots            copy the slots
//   store write_count, with release   acquire fence; read write_count again
//
// The reader then discards each slot that a writer may have reached during the copy.

#include "weft/debug/internal/trace/trace_recorder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "weft/base/arena.h"
#include "weft/base/sanitizer.h"
#include "weft/base/spin_lock.h"
#include "weft/debug/internal/backtrace.h"
#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/label_set.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal {
namespace {

static_assert(sizeof(RecordedEvent) == 32, "TraceOptions::buffer_bytes documents this size");

// A text is encoded as the size of the name in one byte, the name, and the labels.
constexpr std::size_t kTextChunkSize = offsetof(RecordedEvent, text_size);
constexpr std::size_t kMaxTracedNameSize = 192;
constexpr std::size_t kMaxTracedLabelsSize = 2 * (1 + LabelSet::kMaxTextSize);
constexpr std::size_t kMaxEncodedTextSize = 1 + kMaxTracedNameSize + kMaxTracedLabelsSize;
constexpr std::size_t kMaxSlotsPerEvent = 2 + (kMaxEncodedTextSize / kTextChunkSize);

// Reads the CPU's counter, which costs half as much as MonotonicNow.
WEFT_ALWAYS_INLINE std::int64_t ReadCpuTicks() {
#ifdef __x86_64__
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#else
  std::int64_t ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

// A goroutine's name and labels are recorded each time that it runs, because an earlier copy may be
// overwritten.
EventText GetEventText(const TraceEvent& event) {
  switch (event.type) {
    case Event::kRun:
      return {GetName(*event.goroutine), GetLabels(event.goroutine)};
    case Event::kRegionBegin:
      return {{event.name, static_cast<std::size_t>(event.value)}, {}};
    case Event::kLabelsBegin:
      return {{}, GetLabels(event.goroutine)};
    default:
      return {};
  }
}

}  // namespace

EventText Recording::GetText(std::uint32_t text_index) const {
  const std::string_view encoded = texts[text_index];
  if (encoded.empty()) return {};
  const std::size_t name_size = static_cast<unsigned char>(encoded[0]);
  return {encoded.substr(1, name_size), LabelSet(encoded.substr(1 + name_size))};
}

TraceRecorder::TraceRecorder(std::size_t buffer_bytes)
    : slots_per_buffer_(std::bit_floor(buffer_bytes / sizeof(RecordedEvent))),
      start_ticks_(ReadCpuTicks()) {}

TraceRecorder::~TraceRecorder() {
  for (const EventBuffer& buffer : buffers_) {
    if (buffer.slots != nullptr) UnmapPages(buffer.slots, slots_per_buffer_ * sizeof *buffer.slots);
  }
}

void TraceRecorder::OnEvent(const TraceEvent& event, ThreadLocation location) {
  const Goroutine* goroutine = event.goroutine;
  RecordedEvent recorded{};
  recorded.value = event.value;
  recorded.machine_id =
      event.machine_id != TraceEvent::kNoId ? event.machine_id : location.machine_id;
  recorded.processor_id = static_cast<std::int16_t>(event.processor_id);
  recorded.type = event.type;
  if (goroutine != nullptr) {
    recorded.goroutine_id = goroutine->id;
  } else if (event.type >= Event::kRegionBegin) {
    recorded.goroutine_id = kThreadIdFlag | gettid();
  } else {
    recorded.name = event.name;
  }
  if (event.type == Event::kPark) {
    recorded.wait = {.reason = goroutine->wait_reason.load(std::memory_order_relaxed),
                     .stack_id = stacks_.Intern(Backtrace::SampleCaller(goroutine).frames())};
  } else if (event.type == Event::kRun) {
    recorded.value = reinterpret_cast<std::intptr_t>(goroutine->start_site);
  }

  if (location.processor_id != TraceEvent::kNoId) {
    return Append(buffers_[location.processor_id], recorded, GetEventText(event));
  }
  const SpinLockHolder holder(shared_buffer_lock_);
  Append(buffers_.back(), recorded, GetEventText(event));
}

void TraceRecorder::Append(EventBuffer& buffer, const RecordedEvent& event,
                           const EventText& text) const {
  if (buffer.slots == nullptr) [[unlikely]] {
    buffer.slots = static_cast<RecordedEvent*>(MapPages(slots_per_buffer_ * sizeof event));
  }
  std::uint64_t count = buffer.write_count.load(std::memory_order_relaxed);
  const auto allocate_slot = [&]() -> RecordedEvent& {
    return buffer.slots[count++ & (slots_per_buffer_ - 1)];
  };
  std::atomic_thread_fence(std::memory_order_release);
  (allocate_slot() = event).time = ReadCpuTicks();

  if (!text.name.empty() || !text.labels.empty()) {
    std::array<char, kMaxEncodedTextSize> encoded;
    const std::size_t name_size = text.name.copy(&encoded[1], kMaxTracedNameSize);
    encoded[0] = static_cast<char>(name_size);
    const std::string_view labels = text.labels.GetPrefix(kMaxTracedLabelsSize).encoded();
    const std::size_t size = 1 + name_size + labels.copy(&encoded[1 + name_size], labels.size());
    for (std::size_t offset = 0; offset < size; offset += kTextChunkSize) {
      RecordedEvent& slot = allocate_slot();
      slot.text_size = std::min(size - offset, kTextChunkSize);
      std::memcpy(&slot, &encoded[offset], slot.text_size);
    }
  }
  buffer.write_count.store(count, std::memory_order_release);
}

void TraceRecorder::CopyTo(Recording& recording) const {
  const ScopedTsanIgnoreAccesses tsan_ignore;
  recording.stacks = &stacks_;
  recording.texts.Intern("");
  // Events during the copy are dropped, because the buffers that were copied earlier lack them.
  const std::int64_t end_ticks = ReadCpuTicks();
  recording.end_time = MonotonicNow() - start_time_;
  for (const EventBuffer& buffer : buffers_) CopyBuffer(buffer, recording);

  std::ranges::sort(recording.events, {}, [](const Recording::Entry& event) {
    return std::pair(event.time, event.sequence_number);
  });
  while (!recording.events.empty() && recording.events.back().time > end_ticks) {
    recording.events.pop_back();
  }
  const double nanos_per_tick =
      static_cast<double>(recording.end_time) /
      static_cast<double>(std::max<std::int64_t>(end_ticks - start_ticks_, 1));
  const auto to_nanos = [&](std::int64_t ticks) {
    const std::int64_t elapsed_ticks = std::max<std::int64_t>(ticks - start_ticks_, 0);
    return static_cast<Nanos>(static_cast<double>(elapsed_ticks) * nanos_per_tick);
  };
  for (Recording::Entry& event : recording.events) event.time = to_nanos(event.time);
  recording.first_complete_time = to_nanos(recording.first_complete_time);
}

// It leaves times in ticks.
void TraceRecorder::CopyBuffer(const EventBuffer& buffer, Recording& recording) const {
  const std::uint64_t end = buffer.write_count.load(std::memory_order_acquire);
  if (end == 0) return;
  ByteBuffer copy;
  copy.AppendBytes({reinterpret_cast<const char*>(buffer.slots),
                    std::min<std::size_t>(end, slots_per_buffer_) * sizeof(RecordedEvent)});
  std::atomic_thread_fence(std::memory_order_acquire);
  const std::uint64_t reached =
      buffer.write_count.load(std::memory_order_relaxed) + kMaxSlotsPerEvent;
  const std::uint64_t begin = reached - std::min<std::uint64_t>(reached, slots_per_buffer_);
  const auto get_slot = [&](std::uint64_t index) -> const RecordedEvent& {
    return reinterpret_cast<const RecordedEvent*>(copy.data())[index & (slots_per_buffer_ - 1)];
  };

  const std::size_t first_event_index = recording.events.size();
  ByteBuffer text;
  for (std::uint64_t index = begin; index < end;) {
    const RecordedEvent& event = get_slot(index++);
    if (event.text_size != 0) continue;  // The chunk's event has been overwritten.
    text.Truncate(0);
    for (; index < end && get_slot(index).text_size != 0; ++index) {
      text.AppendBytes(
          {reinterpret_cast<const char*>(&get_slot(index)), get_slot(index).text_size});
    }
    recording.events.push_back({event, text.size() == 0 ? 0 : recording.texts.Intern(text.view()),
                                static_cast<std::uint32_t>(recording.events.size())});
  }
  if (begin == 0) return;
  const bool is_all_overwritten = recording.events.size() == first_event_index;
  recording.first_complete_time =
      std::max(recording.first_complete_time,
               is_all_overwritten ? ReadCpuTicks() : recording.events[first_event_index].time);
}

}  // namespace weft::internal
