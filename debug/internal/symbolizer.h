#ifndef WEFT_DEBUG_INTERNAL_SYMBOLIZER_H_
#define WEFT_DEBUG_INTERNAL_SYMBOLIZER_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "weft/debug/internal/byte_buffer.h"
#include "weft/debug/internal/id_map.h"
#include "weft/debug/internal/string_table.h"

namespace weft::internal {

// Finds function names, and caches them because each lookup reads a symbol table. It does not call
// malloc.
class Symbolizer {
 public:
  // Returns the name of the function that contains `return_address`, or kUnknownFunction. The
  // result is valid until the next call of a method.
  std::string_view GetFunctionName(std::uintptr_t return_address);

  // Drops the innermost frames of `stack` that are in weft, Abseil or the standard library, so that
  // it begins at the program's call. If that would leave none, it keeps weft's public functions.
  std::span<const std::uintptr_t> DropLibraryFrames(std::span<const std::uintptr_t> stack);

 private:
  // These have indexes in `names_`.
  IdMap<std::uint32_t> by_return_address_;
  IdMap<std::uint32_t> by_function_address_;
  StringTable names_;
  ByteBuffer scratch_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_SYMBOLIZER_H_
