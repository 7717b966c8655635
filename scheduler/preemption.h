// Controls over preemption and migration. Most goroutines need none of them.

#ifndef WEFT_SCHEDULER_PREEMPTION_H_
#define WEFT_SCHEDULER_PREEMPTION_H_

#include <utility>

#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/no_interrupt_scope.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/spawn.h"

namespace weft {

// Yields the processor if the time slice has ended or the world is stopping, and keeps the thread.
// It costs one load. A long loop needs it only with cooperative preemption.
WEFT_ALWAYS_INLINE void PreemptPoint() { internal::PollRequests(internal::CallKind::kKeepsThread); }

// Go's LockOSThread, for a scope: the goroutine stays on this thread, even across waits, and no
// other goroutine runs on it. It nests, and does nothing on a plain thread.
class ThreadPin {
 public:
  ThreadPin() {
    ++CurrentThread().pin_count;
    // The thread's state now belongs to the caller.
    internal::TsanAcquire(&CurrentThread().pin_count);
  }
  ThreadPin(const ThreadPin&) = delete;
  ThreadPin& operator=(const ThreadPin&) = delete;
  ~ThreadPin() {
    internal::TsanRelease(&CurrentThread().pin_count);
    --CurrentThread().pin_count;
  }
};

// A goroutine that waits inside a callback from a shared library keeps its thread, because the
// library may depend on it. If the libraries that led to the current function do not, this lifts
// that rule for a scope, so that the wait occupies no thread. It does nothing on a plain thread.
class AllowMigration {
 public:
  [[gnu::always_inline]] AllowMigration()
      : previous_frame_(ExchangeFrame(__builtin_frame_address(0))) {}
  AllowMigration(const AllowMigration&) = delete;
  AllowMigration& operator=(const AllowMigration&) = delete;
  ~AllowMigration() { ExchangeFrame(previous_frame_); }

 private:
  static const void* ExchangeFrame(const void* frame) {
    internal::Goroutine* const self = internal::CurrentGoroutine();
    return self == nullptr
               ? nullptr
               : std::exchange(internal::GetOrCreateColdData(*self).migration_frame, frame);
  }

  const void* const previous_frame_;
};

// For a scope, the goroutine's time slice does not end and no signal parks it, so a world stop
// waits until the scope ends or the goroutine calls into weft. It nests, and pins the thread.
class NoPreempt {
 public:
  NoPreempt() = default;

 private:
  struct PreemptPointOnExit {
    ~PreemptPointOnExit() { PreemptPoint(); }
  };

  PreemptPointOnExit preempt_point_;  // Declared first, so that it is destroyed last.
  ThreadPin pin_;
  NoInterruptScope no_interrupts_;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_PREEMPTION_H_
