#ifndef WEFT_DEBUG_INTERNAL_TRACE_TRACE_CONVERTER_H_
#define WEFT_DEBUG_INTERNAL_TRACE_TRACE_CONVERTER_H_

#include "weft/base/clock.h"
#include "weft/debug/internal/trace/trace_recorder.h"
#include "weft/debug/internal/trace/trace_writer.h"

namespace weft::internal {

// Writes the last `window` of `recording`, and finishes `writer`. It does not call malloc.
void ConvertRecording(const Recording& recording, Nanos window, TraceWriter& writer);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TRACE_TRACE_CONVERTER_H_
