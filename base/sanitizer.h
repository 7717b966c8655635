// ThreadSanitizer annotations. They compile to nothing in other builds.

#ifndef WEFT_BASE_SANITIZER_H_
#define WEFT_BASE_SANITIZER_H_

#include "absl/base/config.h"
#include "absl/base/thread_annotations.h"
#include "weft/base/platform.h"

// NOLINTBEGIN: ThreadSanitizer's names
extern "C" {
void __tsan_acquire(void* address);
void __tsan_release(void* address);
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
}
// NOLINTEND

namespace weft::internal {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kAddressSanitizer = true;
#else
inline constexpr bool kAddressSanitizer = false;
#endif
#ifdef ABSL_HAVE_THREAD_SANITIZER
inline constexpr bool kThreadSanitizer = true;
#else
inline constexpr bool kThreadSanitizer = false;
#endif
inline constexpr bool kSanitized = kAddressSanitizer || kThreadSanitizer;

// Between these calls, the caller's reads and writes are not checked for races. The pairs nest.
WEFT_ALWAYS_INLINE void TsanIgnoreAccessesBegin() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if constexpr (kThreadSanitizer) AnnotateIgnoreReadsBegin("", 0);  // This ignores writes too.
}
WEFT_ALWAYS_INLINE void TsanIgnoreAccessesEnd() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if constexpr (kThreadSanitizer) AnnotateIgnoreReadsEnd("", 0);
}

// Between these calls, the caller's locks and atomics create no happens-before edges. The pairs
// nest.
WEFT_ALWAYS_INLINE void TsanIgnoreSyncBegin() {
  if constexpr (kThreadSanitizer) AnnotateIgnoreSyncBegin("", 0);
}
WEFT_ALWAYS_INLINE void TsanIgnoreSyncEnd() {
  if constexpr (kThreadSanitizer) AnnotateIgnoreSyncEnd("", 0);
}

// Everything before any TsanRelease of `token` happens before everything after a later TsanAcquire.
WEFT_ALWAYS_INLINE void TsanRelease(const void* token) {
  if constexpr (kThreadSanitizer) __tsan_release(const_cast<void*>(token));
}
WEFT_ALWAYS_INLINE void TsanAcquire(const void* token) {
  if constexpr (kThreadSanitizer) __tsan_acquire(const_cast<void*>(token));
}

// Disables race detection for the accesses in a scope.
class [[maybe_unused]] ScopedTsanIgnoreAccesses {
 public:
  [[gnu::always_inline]] ScopedTsanIgnoreAccesses() { TsanIgnoreAccessesBegin(); }
  ScopedTsanIgnoreAccesses(const ScopedTsanIgnoreAccesses&) = delete;
  ScopedTsanIgnoreAccesses& operator=(const ScopedTsanIgnoreAccesses&) = delete;
  [[gnu::always_inline]] ~ScopedTsanIgnoreAccesses() { TsanIgnoreAccessesEnd(); }
};

}  // namespace weft::internal

#endif  // WEFT_BASE_SANITIZER_H_
