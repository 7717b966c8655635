// The interface to LeakSanitizer. It is detected at run time, because a program can link it without
// being compiled for it.

#ifndef WEFT_BASE_LEAK_CHECKER_H_
#define WEFT_BASE_LEAK_CHECKER_H_

#include <cstddef>

// NOLINTBEGIN: LeakSanitizer's names
extern "C" {
[[gnu::weak]] void __lsan_do_leak_check();
[[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t bytes);
[[gnu::weak]] void __lsan_unregister_root_region(const void* begin, std::size_t bytes);
}
// NOLINTEND

namespace weft::internal {

inline bool HasLeakChecker() { return __lsan_do_leak_check != nullptr; }

// Runs the leak check that normally runs at exit.
inline void CheckForLeaksNow() {
  if (HasLeakChecker()) __lsan_do_leak_check();
}

// LeakSanitizer scans an anonymous mapping for pointers only while it is registered.
inline void RegisterLeakCheckRoot(const void* begin, std::size_t bytes) {
  if (HasLeakChecker()) __lsan_register_root_region(begin, bytes);
}

inline void UnregisterLeakCheckRoot(const void* begin, std::size_t bytes) {
  if (HasLeakChecker()) __lsan_unregister_root_region(begin, bytes);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_LEAK_CHECKER_H_
