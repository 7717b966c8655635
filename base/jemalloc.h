// Access to jemalloc, if the program links or preloads it.

#ifndef WEFT_BASE_JEMALLOC_H_
#define WEFT_BASE_JEMALLOC_H_

#include <cstddef>

namespace weft::internal {

[[gnu::weak]] int ControlJemalloc(const char* name, void* old_value, std::size_t* old_size,
                                  void* new_value, std::size_t new_size) asm("mallctl");

inline bool IsJemallocLinked() { return &ControlJemalloc != nullptr; }

}  // namespace weft::internal

#endif  // WEFT_BASE_JEMALLOC_H_
