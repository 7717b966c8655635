// Counts the guard of a function-local static as a lock of the thread that runs its initializer.
//
// The C++ runtime may be a static library, which a definition of the same name would replace. So
// the linker's --wrap option redirects these calls instead.

#include <cstdint>

#include "weft/base/thread_state.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {

int __real___cxa_guard_acquire(std::int64_t* guard);
void __real___cxa_guard_release(std::int64_t* guard);
void __real___cxa_guard_abort(std::int64_t* guard);

[[gnu::used]] int __wrap___cxa_guard_acquire(std::int64_t* guard) {
  const int must_initialize = __real___cxa_guard_acquire(guard);
  if (must_initialize != 0) ++weft::CurrentThread().lock_count;
  return must_initialize;
}

[[gnu::used]] void __wrap___cxa_guard_release(std::int64_t* guard) {
  __real___cxa_guard_release(guard);
  --weft::CurrentThread().lock_count;
}

[[gnu::used]] void __wrap___cxa_guard_abort(std::int64_t* guard) {
  __real___cxa_guard_abort(guard);
  --weft::CurrentThread().lock_count;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
