// The thread that holds a processor calls the listeners with no read-modify-write:
//
//   sender                   RemoveEventListener
//   is_sending = true        slot = null
//   LightFence               HeavyFence
//   read each slot           wait until !is_sending
//
// Either the sender sees the empty slot, or RemoveEventListener waits for its calls.

#include "weft/debug/internal/event_listener.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"
#include "weft/debug/internal/best_effort_stop.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal {
namespace {

struct alignas(kCacheLineSize) SenderState {
  Atomic<bool> is_sending{false};
};

constinit std::array<SenderState, kMaxProcs> processor_senders;
constinit Atomic<int> other_sender_count{0};  // The senders that have no processor.

// There is a slot for each kind of session. They are written under `listeners_lock`.
constinit SpinLock listeners_lock;
alignas(kCacheLineSize) constinit std::array<Atomic<EventListener*>, 6> listeners{};

void CallListeners(const TraceEvent& event, ThreadLocation location) {
  LightFence();
  for (const Atomic<EventListener*>& slot : listeners) {
    // Acquire pairs with ReplaceListener.
    if (EventListener* listener = slot.load(std::memory_order_acquire)) {
      listener->OnEvent(event, location);
    }
  }
}

// Each release pairs with RemoveEventListener.
void SendEvent(const TraceEvent& event) {
  const RawRuntimeScope scope;
  const ThreadLocation location = GetThreadLocation(scope.thread());
  if (location.processor_id == TraceEvent::kNoId) {
    other_sender_count.fetch_add(1, std::memory_order_relaxed);
    CallListeners(event, location);
    other_sender_count.fetch_sub(1, std::memory_order_release);
    return;
  }
  Atomic<bool>& is_sending = processor_senders[location.processor_id].is_sending;
  is_sending.store(true, std::memory_order_relaxed);
  CallListeners(event, location);
  is_sending.store(false, std::memory_order_release);
}

void ReplaceListener(const EventListener* old_listener, EventListener* new_listener) {
  const RawRuntimeScope scope;
  const SpinLockHolder holder(listeners_lock);
  const auto load = [](const Atomic<EventListener*>& slot) -> const EventListener* {
    return slot.load(std::memory_order_relaxed);
  };
  const auto slot = std::ranges::find(listeners, old_listener, load);
  WEFT_CHECK(slot != listeners.end());
  slot->store(new_listener, std::memory_order_release);
  trace_sink.store(std::ranges::any_of(listeners, load) ? &SendEvent : nullptr,
                   std::memory_order_relaxed);
}

}  // namespace

void AddEventListener(EventListener& listener, BestEffortWorldStop& stop) {
  ReplaceListener(nullptr, &listener);
  TraceGoroutinesOnThreads(stop, BestEffortWorldStop::kTimeout);
}

void RemoveEventListener(EventListener& listener) {
  ReplaceListener(&listener, nullptr);
  HeavyFence();
  for (const SenderState& sender : processor_senders) {
    PollUntil(kNever, [&] { return !sender.is_sending.load(std::memory_order_acquire); });
  }
  PollUntil(kNever, [] { return other_sender_count.load(std::memory_order_acquire) == 0; });
}

void StopSendingEvents() { trace_sink.store(nullptr, std::memory_order_relaxed); }

}  // namespace weft::internal
