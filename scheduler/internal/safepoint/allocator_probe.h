// Finds out whether a stopped thread holds one of the memory allocator's locks.
//
// A thread's program counter cannot show that when the allocator is linked statically, or when the
// thread holds one lock while it waits for another. But the statistics call of glibc, tcmalloc and
// jemalloc acquires each lock in turn. A helper thread makes that call, and if it finishes while
// the world is stopped, then no stopped thread holds a lock.

#ifndef WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATOR_PROBE_H_
#define WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATOR_PROBE_H_

#include <pthread.h>

#include <optional>

#include "weft/base/clock.h"
#include "weft/base/note.h"
#include "weft/syscall/probe.h"

namespace weft::internal {

// Returns whether `malloc` is defined outside the shared libc and the sanitizers.
bool IsMallocReplaced();

// Create and destroy it while the world runs.
class AllocatorProbe {
 public:
  AllocatorProbe();
  AllocatorProbe(const AllocatorProbe&) = delete;
  AllocatorProbe& operator=(const AllocatorProbe&) = delete;
  ~AllocatorProbe();

  // Returns false if the system refused the helper thread.
  bool started() const { return thread_probe_.has_value(); }

  // Returns false if the helper thread blocks, or has not finished by `deadline`. It requires
  // started(), and may be called once.
  bool AreAllLocksFree(Nanos deadline);

 private:
  void RunHelperThread();

  pthread_t thread_{};
  std::optional<ThreadProbe> thread_probe_;
  Note thread_started_;
  Note check_requested_;
  Note check_finished_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_SAFEPOINT_ALLOCATOR_PROBE_H_
