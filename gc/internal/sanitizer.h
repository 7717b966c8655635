// The collector's sanitizer annotations, and the poisoning of freed memory in debug builds.

#ifndef WEFT_GC_INTERNAL_SANITIZER_H_
#define WEFT_GC_INTERNAL_SANITIZER_H_

#include <cstddef>
#include <cstring>

#include "absl/base/config.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
#define WEFT_GC_NO_SANITIZE __attribute__((no_sanitize("address", "thread"), noinline)) inline
#else
#define WEFT_GC_NO_SANITIZE WEFT_ALWAYS_INLINE
#endif

namespace weft::internal::heap {

inline constexpr unsigned char kPoisonByte = 0xdb;

inline constexpr bool kPoisoningEnabled = kDebugChecks || kAddressSanitizer;

// Relaxed accesses to at most one word, which the sanitizers do not check. By design, the collector
// accesses memory that is poisoned, and memory that other threads write non-atomically.
template <class T>
WEFT_GC_NO_SANITIZE T RacyLoad(const T& location) {
  return *static_cast<const volatile T*>(&location);
}

template <class T>
WEFT_GC_NO_SANITIZE void RacyStore(T& location, T value) {
  *static_cast<volatile T*>(&location) = value;
}

inline void PoisonMemory(std::byte* memory, std::size_t bytes) {
  if constexpr (kDebugChecks) std::memset(memory, kPoisonByte, bytes);
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  __asan_poison_memory_region(memory, bytes);
#endif
}

inline void UnpoisonMemory([[maybe_unused]] std::byte* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  __asan_unpoison_memory_region(memory, bytes);
#endif
}

// Dropping a reference to an object happens before the object is destroyed or its slot is reused.
// The edge passes through the end of marking, so that it hides no data race of the program's
// between two cycles.
extern constinit char last_use_token;
extern constinit char reuse_token;

WEFT_ALWAYS_INLINE void AnnotateLastUse() { TsanRelease(&last_use_token); }
WEFT_ALWAYS_INLINE void AnnotateEndOfMarking() {
  TsanAcquire(&last_use_token);
  TsanRelease(&reuse_token);
}
WEFT_ALWAYS_INLINE void AnnotateDestroyed() { TsanRelease(&reuse_token); }
WEFT_ALWAYS_INLINE void AnnotateReuse() { TsanAcquire(&reuse_token); }

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_SANITIZER_H_
