// Records the scheduler's events, for https://ui.perfetto.dev or //debug:trace_to_svg. A trace
// keeps only its latest events, so it can run for the life of a process as a flight recorder.
//
// A file whose path ends in ".json" has the JSON Trace Event Format. Any other has Perfetto's
// binary format, which is much smaller. Any goroutine or thread may call these functions.

#ifndef WEFT_DEBUG_TRACE_H_
#define WEFT_DEBUG_TRACE_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/time.h"
#include "weft/sync/context.h"

namespace weft {

struct TraceOptions {
  // The maximum size of each processor's event buffer, from 4 KiB to 1 GiB. An event takes 32
  // bytes. Once a buffer is full, new events overwrite the oldest.
  std::size_t buffer_bytes = 4 << 20;

  // If it is set, this is called after a goroutine that was started or woken has waited for a
  // processor for longer than `latency_threshold`, which must be positive. It runs on a plain
  // thread of its own, at most once a second, and gets the longest latency since its last call.
  std::function<void(Duration latency)> on_high_latency = nullptr;
  Duration latency_threshold = std::chrono::milliseconds(50);
};

// Creates the file at `path` and starts recording, which stops the world briefly. Only one trace
// can be recorded at a time. It may start before a runtime starts, and stop after that has ended.
absl::Status StartTrace(std::string_view path, const TraceOptions& options = {});

// Stops recording and writes the file. It waits for a call of `on_high_latency` to return, unless
// that is the caller. A process that exits or crashes writes the file automatically.
absl::Status StopTrace();

// Writes the last `window` of the trace that StartTrace began to another file, or as much of it as
// the buffers hold. Recording continues, and the world is not stopped.
absl::Status WriteTraceSnapshot(std::string_view path, AnyDuration window = Duration::max());

// Records for `duration`, from 1 ms to 1 hour, and returns a trace in the binary format. It is
// independent of StartTrace, but only one call can be in progress. Fails with the context's status
// if that ends first.
absl::StatusOr<std::string> RecordTrace(const Context& context, AnyDuration duration);

// Shows a scope of the calling goroutine or thread in traces, under the first 192 bytes of `name`.
// The scope may wait. While no trace is being recorded, this costs two function calls.
class TraceRegion {
 public:
  [[nodiscard]] explicit TraceRegion(std::string_view name);
  TraceRegion(const TraceRegion&) = delete;
  TraceRegion& operator=(const TraceRegion&) = delete;
  ~TraceRegion();
};

}  // namespace weft

#endif  // WEFT_DEBUG_TRACE_H_
