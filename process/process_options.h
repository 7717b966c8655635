#ifndef WEFT_PROCESS_PROCESS_OPTIONS_H_
#define WEFT_PROCESS_PROCESS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace weft {

// What one of a child's standard streams is connected to.
enum class Stdio : std::uint8_t {
  kInherit,  // The same stream of this process.
  kNull,     // /dev/null.
  kPipe,     // A pipe, whose other end the Process has.
  kOutput,   // The child's standard output. It is valid only for `error`.
};

struct ProcessOptions {
  // Each is a Stdio, or a descriptor that the child gets a duplicate of.
  std::variant<Stdio, int> input = Stdio::kNull;
  std::variant<Stdio, int> output = Stdio::kInherit;
  std::variant<Stdio, int> error = Stdio::kInherit;

  // If it is not empty, the child starts there, and a relative program path is resolved there.
  std::string working_directory = {};

  // The child's whole environment, as "NAME=value" strings. By default it is that of this process.
  std::optional<std::vector<std::string>> environment = std::nullopt;
};

}  // namespace weft

#endif  // WEFT_PROCESS_PROCESS_OPTIONS_H_
