#ifndef WEFT_SYNC_COND_H_
#define WEFT_SYNC_COND_H_

#include <concepts>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "weft/base/biased_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/annotated_lock.h"
#include "weft/sync/mutex.h"

namespace weft {

// A condition variable for a Mutex, or for an RWMutex that is locked for writing.
//
//   std::lock_guard lock(mutex);
//   cond.Wait(mutex, [&] { return !queue.empty(); });
//
// As in Go, only a Signal or Broadcast ends a wait, but the condition may be false again by the
// time the waiter has the mutex. A waiter that has been woken does not access the Cond again.
class Cond {
 public:
  constexpr Cond() = default;
  Cond(const Cond&) = delete;
  Cond& operator=(const Cond&) = delete;

  // Atomically unlocks `mutex` and waits, then locks it again. It is a fatal error if `mutex` is
  // not locked.
  template <internal::AnnotatedLock Lock>
  void Wait(Lock& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    WaitOnce(nullptr, mutex);
  }
  // Waits until `predicate`, which is called with `mutex` held, returns true.
  template <internal::AnnotatedLock Lock, std::predicate Predicate>
  void Wait(Lock& mutex, Predicate predicate) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    while (!predicate()) Wait(mutex);
  }

  // These return the context's status if the context ends first, and in that case consume no
  // Signal. They always return with `mutex` held.
  template <internal::AnnotatedLock Lock>
  absl::Status Wait(const Context& context, Lock& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return WaitOnce(internal::GetContextState(context), mutex) ? absl::OkStatus()
                                                               : context.status();
  }
  template <internal::AnnotatedLock Lock, std::predicate Predicate>
  absl::Status Wait(const Context& context, Lock& mutex, Predicate predicate)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    while (!predicate()) {
      if (!WaitOnce(internal::GetContextState(context), mutex)) {
        return predicate() ? absl::OkStatus() : context.status();
      }
    }
    return absl::OkStatus();
  }

  // Signal wakes the oldest waiter, if any, and Broadcast wakes all waiters. The caller need not
  // hold the mutex.
  void Signal();
  void Broadcast();

 private:
  using ReleaseFunction = void (*)(ThreadState& thread, std::uint64_t mutex_address);

  template <class Lock>
  bool WaitOnce(internal::ContextState* context, Lock& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const bool was_signaled = ReleaseAndWait(context, reinterpret_cast<std::uintptr_t>(&mutex),
                                             [](ThreadState& thread, std::uint64_t address) {
                                               reinterpret_cast<Lock*>(address)->Release(thread);
                                             });
    mutex.lock();
    return was_signaled;
  }

  bool ReleaseAndWait(internal::ContextState* context, std::uint64_t mutex_address,
                      ReleaseFunction release);

  internal::BiasedLock<internal::LockRank::kWaitQueue> lock_;
  internal::WaitQueue waiters_;  // `lock_` guards it.
};

}  // namespace weft

#endif  // WEFT_SYNC_COND_H_
