#ifndef WEFT_SYNC_SEMAPHORE_H_
#define WEFT_SYNC_SEMAPHORE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "weft/base/biased_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"

namespace weft {

// A weighted semaphore, like Go's semaphore.Weighted. Waiters are served in order of arrival, so
// one with a large weight blocks later ones with smaller weights, and never starves. A negative
// weight is a fatal error. The last caller to acquire it may destroy it at once.
class Semaphore {
 public:
  // All of `capacity` is initially available. A negative `capacity` is a fatal error.
  constexpr explicit Semaphore(std::int64_t capacity) : capacity_(capacity), available_(capacity) {
    if (capacity < 0) ReportNegativeArgument("capacity", capacity);
  }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // Waits until it can acquire `weight`. It is a fatal error if `weight` exceeds the capacity.
  void Acquire(std::int64_t weight = 1);
  // Acquires `weight` if and only if it returns ok. Returns InvalidArgument if `weight` exceeds the
  // capacity.
  absl::Status Acquire(const Context& context, std::int64_t weight = 1);
  // Acquires `weight` and returns true if that needs no wait.
  [[nodiscard]] bool TryAcquire(std::int64_t weight = 1);

  // Releases `weight`. It is a fatal error if that exceeds the total that is currently acquired.
  void Release(std::int64_t weight = 1);

  std::int64_t capacity() const { return capacity_; }

 private:
  [[noreturn]] static void ReportNegativeArgument(const char* name, std::int64_t value);

  // Returns false if the context ends first.
  bool AcquireOrWait(internal::ContextState* context, std::int64_t weight);

  // These require `lock_`.
  bool AcquireIfAvailable(std::int64_t weight);
  void GrantToWaitersAndUnlock(ThreadState& thread, internal::BiasedGuard guard);

  const std::int64_t capacity_;
  internal::BiasedLock<internal::LockRank::kWaitQueue> lock_;
  // `lock_` guards these fields. A waiter's `value` is its weight.
  std::int64_t available_;
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SEMAPHORE_H_
