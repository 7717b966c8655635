#ifndef WEFT_BASE_LIBRARY_KIND_H_
#define WEFT_BASE_LIBRARY_KIND_H_

#include <cstdint>
#include <string_view>

namespace weft::internal {

// What a shared object is, judging by its file name.
enum class LibraryKind : std::uint8_t {
  kLibc,
  kLibm,
  kSystem,  // The loader, the vDSO and the other parts of glibc.
  kCxxRuntime,
  kSanitizer,
  kAllocator,
  kOther,  // Includes the executable.
};

// It is async-signal-safe.
LibraryKind ClassifyLibrary(std::string_view path);

}  // namespace weft::internal

#endif  // WEFT_BASE_LIBRARY_KIND_H_
