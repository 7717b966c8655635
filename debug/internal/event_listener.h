// Passes the scheduler's events to the tracer and the profilers. While there is no listener, no
// `trace_sink` is installed and the scheduler keeps to its fast paths.

#ifndef WEFT_DEBUG_INTERNAL_EVENT_LISTENER_H_
#define WEFT_DEBUG_INTERNAL_EVENT_LISTENER_H_

#include "weft/debug/internal/best_effort_stop.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/hooks.h"

namespace weft::internal {

class EventListener {
 public:
  // Called inside the runtime, on the thread at `location`. It may take only locks of rank kLeaf.
  virtual void OnEvent(const TraceEvent& event, ThreadLocation location) = 0;

 protected:
  ~EventListener() = default;
};

// Also sends every listener a kRun event for each goroutine that is already on a thread.
void AddEventListener(EventListener& listener, BestEffortWorldStop& stop);

// Waits for the calls in progress, after which `listener` may be destroyed.
void RemoveEventListener(EventListener& listener);

// For a crash: stops sending events to every listener, and waits for nothing.
void StopSendingEvents();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_EVENT_LISTENER_H_
