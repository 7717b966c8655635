// The process's one trace: its file, and the starting and stopping of the recorder.

#ifndef WEFT_DEBUG_INTERNAL_TRACE_TRACE_SESSION_H_
#define WEFT_DEBUG_INTERNAL_TRACE_TRACE_SESSION_H_

#include <string_view>

#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/base/time.h"
#include "weft/debug/internal/trace/trace_writer.h"
#include "weft/debug/trace.h"
#include "weft/sync/context.h"

namespace weft::internal {

// These implement StartTrace, StopTrace and WriteTraceSnapshot. The arguments must be valid.
absl::Status StartTraceSession(std::string_view path, const TraceOptions& options);
absl::Status StopTraceSession();
absl::Status WriteSessionSnapshot(std::string_view path, Nanos window);

// Like RecordTrace, in the format of `writer`.
absl::Status RecordTraceTo(TraceWriter& writer, const Context& context, Duration duration);

// These write the trace if this process has started one. The first reports a failure as a warning.
// The second takes no lock and does not call malloc.
void StopTraceSessionAtExit();
void WriteTraceAtCrash();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_TRACE_SESSION_H_
