#ifndef WEFT_DEBUG_INTERNAL_DEBUG_SETTINGS_H_
#define WEFT_DEBUG_INTERNAL_DEBUG_SETTINGS_H_

#include <string_view>

#include "absl/status/statusor.h"

namespace weft::internal {

// The settings of the environment variable WEFT_DEBUG, under the names that it uses.
struct DebugSettings {
  int schedtrace = 0;  // Milliseconds between lines. Zero disables them.
  int crashdump = 1;
  int deadlock = 1;
  int tracebuffer = 0;  // MiB for each processor. Zero selects the default.
};

// Parses `text` of the form "name=value,name=value".
absl::StatusOr<DebugSettings> ParseDebugSettings(std::string_view text);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_DEBUG_SETTINGS_H_
