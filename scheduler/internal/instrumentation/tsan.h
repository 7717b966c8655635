// Annotations that make ThreadSanitizer report a program's data races and no others.
//
// ThreadSanitizer sees each goroutine as a thread, and a context switch creates no happens-before
// edge, so it reports races even between goroutines that alternate on one thread. Accesses inside
// the runtime are not checked. The locks and atomics of //sync order their callers as usual. Those
// of the scheduler would order all goroutines, so they are ignored, and the scheduler's guarantees
// are annotated explicitly.

#ifndef WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TSAN_H_
#define WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TSAN_H_

#include <atomic>

#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"

namespace weft::internal {

// Synchronization addresses. Every goroutine releases the first, and every world stop the second.
extern constinit char tsan_all_goroutines;
extern constinit char tsan_all_stoppers;

// Ignores the scheduler's synchronization for a scope during which the world may stop.
class [[maybe_unused]] ScopedTsanIgnoreSync {
 public:
  [[gnu::always_inline]] ScopedTsanIgnoreSync() {
    TsanRelease(&tsan_all_goroutines);
    TsanIgnoreSyncBegin();
  }
  ScopedTsanIgnoreSync(const ScopedTsanIgnoreSync&) = delete;
  ScopedTsanIgnoreSync& operator=(const ScopedTsanIgnoreSync&) = delete;
  [[gnu::always_inline]] ~ScopedTsanIgnoreSync() {
    TsanIgnoreSyncEnd();
    TsanAcquire(&tsan_all_stoppers);
  }
};

// Orders the code that starts or wakes a goroutine before that goroutine. It is empty in builds
// without ThreadSanitizer.
class TsanSyncToken {
 public:
  // Like Release, but discards the edges that earlier users of the goroutine record received.
  WEFT_ALWAYS_INLINE void ResetAndRelease() {
#ifdef ABSL_HAVE_THREAD_SANITIZER
    token_.store(true, std::memory_order_release);
#endif
  }

  WEFT_ALWAYS_INLINE void Release() const { TsanRelease(this); }

  WEFT_ALWAYS_INLINE void Acquire() const {
    TsanAcquire(this);
    TsanAcquire(&tsan_all_stoppers);
  }

#ifdef ABSL_HAVE_THREAD_SANITIZER
 private:
  std::atomic<bool> token_{false};
#endif
};

// Suppresses reports about the calling thread's errno and other thread-local variables, which the
// goroutines that alternate on the thread share without a race.
void TsanIgnoreThreadLocals();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_TSAN_H_
