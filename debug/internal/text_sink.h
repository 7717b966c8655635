// Text output that does not allocate, for dumps and traces.

#ifndef WEFT_DEBUG_INTERNAL_TEXT_SINK_H_
#define WEFT_DEBUG_INTERNAL_TEXT_SINK_H_

#include <string_view>

#include "absl/functional/function_ref.h"

namespace weft::internal {

// Receives the consecutive chunks of a text.
using TextSink = absl::FunctionRef<void(std::string_view)>;

// Formats as printf does, and passes at most 1,023 bytes to `sink`. It does not call malloc.
[[gnu::format(printf, 2, 3)]] void PrintFormatted(TextSink sink, const char* format, ...);

// Returns false, with errno set, unless all of `bytes` were written.
bool WriteAll(int fd, std::string_view bytes);
void WriteToStandardError(std::string_view bytes);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_TEXT_SINK_H_
