#ifndef WEFT_BASE_ENVIRONMENT_H_
#define WEFT_BASE_ENVIRONMENT_H_

#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"

namespace weft::internal {

// Returns the environment variable `name` without surrounding whitespace; empty if it is not set.
inline std::string_view GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : absl::StripAsciiWhitespace(value);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_ENVIRONMENT_H_
