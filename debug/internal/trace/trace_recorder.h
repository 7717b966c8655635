// Records the scheduler's events in ring buffers: one for each processor, and a shared one for
// threads that have no processor.

#ifndef WEFT_DEBUG_INTERNAL_TRACE_TRACE_RECORDER_H_
#define WEFT_DEBUG_INTERNAL_TRACE_TRACE_RECORDER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/page_vector.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/label_set.h"
#include "weft/debug/internal/string_table.h"
#include "weft/debug/internal/trace/stack_depot.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {

// Set in RecordedEvent::goroutine_id for a region of a plain thread. The other bits are its id.
inline constexpr std::uint64_t kThreadIdFlag = std::uint64_t{1} << 63;

// One slot of a ring buffer.
struct RecordedEvent {
  struct Wait {
    WaitReason reason;
    std::uint32_t stack_id;
  };

  Nanos time;  // In a ring buffer, CPU ticks. In a Recording, nanoseconds since its start.
  union {
    std::uint64_t goroutine_id;
    const char* name;  // For kSpan and kCounter.
  };
  union {
    Wait wait;           // For kPark.
    std::int64_t value;  // The goroutine's start site for kRun, and otherwise TraceEvent::value.
  };
  std::int32_t machine_id;    // May be TraceEvent::kNoId.
  std::int16_t processor_id;  // May be TraceEvent::kNoId.
  Event type;
  // Unless it is 0, the slot is not an event. That many of its bytes are a chunk of the text of the
  // preceding event.
  std::uint8_t text_size;
};

// The text of an event: the name of a goroutine or a region, and the labels.
struct EventText {
  std::string_view name;
  LabelSet labels;
};

// A copy of the ring buffers. It does not call malloc.
struct Recording {
  struct Entry : RecordedEvent {
    std::uint32_t text_index;
    std::uint32_t sequence_number;
  };

  EventText GetText(std::uint32_t text_index) const;

  PageVector<Entry> events;  // Sorted by time.
  StringTable texts;
  const StackDepot* stacks = nullptr;  // It belongs to the recorder.
  Nanos first_complete_time = 0;       // Unless it is 0, some earlier events were overwritten.
  Nanos end_time = 0;
};

class TraceRecorder final : public EventListener {
 public:
  explicit TraceRecorder(std::size_t buffer_bytes);
  TraceRecorder(const TraceRecorder&) = delete;
  TraceRecorder& operator=(const TraceRecorder&) = delete;
  ~TraceRecorder();

  void OnEvent(const TraceEvent& event, ThreadLocation location) override;

  // Fills the empty `recording`. It waits for no writer, and delays none.
  void CopyTo(Recording& recording) const;

 private:
  struct alignas(kCacheLineSize) EventBuffer {
    RecordedEvent* slots = nullptr;  // Mapped before `write_count` first increases.
    Atomic<std::uint64_t> write_count{0};
  };

  void Append(EventBuffer& buffer, const RecordedEvent& event, const EventText& text) const;
  void CopyBuffer(const EventBuffer& buffer, Recording& recording) const;

  const std::size_t slots_per_buffer_;  // A power of two.
  const std::int64_t start_ticks_;
  const Nanos start_time_ = MonotonicNow();
  StackDepot stacks_;
  SpinLock shared_buffer_lock_;
  // Only the holder of a processor writes its buffer. The last is the shared one.
  std::array<EventBuffer, kMaxProcs + 1> buffers_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_TRACE_RECORDER_H_
