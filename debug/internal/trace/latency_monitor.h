#ifndef WEFT_DEBUG_INTERNAL_TRACE_LATENCY_MONITOR_H_
#define WEFT_DEBUG_INTERNAL_TRACE_LATENCY_MONITOR_H_

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/base/note.h"
#include "weft/base/time.h"
#include "weft/debug/internal/event_listener.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/sharded.h"

namespace weft::internal {

// Implements TraceOptions::on_high_latency. The callback has a thread of its own, so it runs even
// while every processor is busy.
class LatencyMonitor final : public EventListener {
 public:
  using Callback = std::function<void(Duration)>;

  // Starts the thread, which shares ownership of the result.
  static absl::StatusOr<std::shared_ptr<LatencyMonitor>> Start(Nanos threshold, Callback callback);

  LatencyMonitor(Nanos threshold, Callback callback);

  void OnEvent(const TraceEvent& event, ThreadLocation location) override;

  // Waits for the thread to exit, unless it is the caller. Call it once.
  void Stop();

 private:
  void RunCallbacks();

  const Nanos threshold_;
  const Callback callback_;
  pthread_t thread_{};
  Sharded<IdMap<Nanos>> wake_times_;  // By the id of a runnable goroutine.

  std::atomic<Nanos> max_unreported_latency_{0};
  Note latency_note_;
  Note stop_note_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_LATENCY_MONITOR_H_
