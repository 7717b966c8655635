#include "weft/base/library_kind.h"

#include <array>
#include <string_view>
#include <utility>

namespace weft::internal {

LibraryKind ClassifyLibrary(std::string_view path) {
  using enum LibraryKind;
  static constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, LibraryKind>>({
      {"libc.so", kLibc},           {"libm.so", kLibm},           {"libmvec.", kLibm},
      {"ld-linux", kSystem},        {"linux-vdso.", kSystem},     {"libpthread.", kSystem},
      {"libdl.", kSystem},          {"librt.", kSystem},          {"libresolv.", kSystem},
      {"libstdc++.", kCxxRuntime},  {"libgcc_s.", kCxxRuntime},   {"libc++.", kCxxRuntime},
      {"libc++abi.", kCxxRuntime},  {"libunwind.", kCxxRuntime},  {"libatomic.", kCxxRuntime},
      {"libasan.", kSanitizer},     {"libhwasan.", kSanitizer},   {"liblsan.", kSanitizer},
      {"libtsan.", kSanitizer},     {"libubsan.", kSanitizer},    {"libclang_rt.", kSanitizer},
      {"libjemalloc.", kAllocator}, {"libmimalloc.", kAllocator}, {"libtcmalloc", kAllocator},
  });
  const std::string_view file_name = path.substr(path.rfind('/') + 1);
  for (const auto& [prefix, kind] : kPrefixes) {
    if (file_name.starts_with(prefix)) return kind;
  }
  return kOther;
}

}  // namespace weft::internal
