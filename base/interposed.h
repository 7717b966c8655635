// Identifies the functions that interpose on libc's. They are part of the executable, but an
// allocator may call them with its locks held, so a thread must not be suspended inside one.

#ifndef WEFT_BASE_INTERPOSED_H_
#define WEFT_BASE_INTERPOSED_H_

#include <cstdint>

#define WEFT_INTERPOSED [[gnu::section("weft_interposed")]]

namespace weft::internal {

// The linker defines these symbols if the section is not empty.
[[gnu::weak]] extern const char interposed_begin asm("__start_weft_interposed");
[[gnu::weak]] extern const char interposed_end asm("__stop_weft_interposed");

inline bool IsInterposed(std::uintptr_t pc) {
  return pc >= reinterpret_cast<std::uintptr_t>(&interposed_begin) &&
         pc < reinterpret_cast<std::uintptr_t>(&interposed_end);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_INTERPOSED_H_
