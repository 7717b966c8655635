#include "weft/debug/internal/text_sink.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>

namespace weft::internal {

void PrintFormatted(TextSink sink, const char* format, ...) {
  std::array<char, 1024> chunk;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(chunk.data(), chunk.size(), format, arguments);
  va_end(arguments);
  sink(chunk.data());
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t bytes_written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (bytes_written < 0) return false;
    bytes.remove_prefix(bytes_written);
  }
  return true;
}

void WriteToStandardError(std::string_view bytes) { WriteAll(STDERR_FILENO, bytes); }

}  // namespace weft::internal
