// libstdc++'s std::lock_guard has no thread-safety annotations, so Clang would not see that it
// holds a lock. This specializes it for weft's locks, as the standard allows for a library's types.
#ifndef WEFT_SYNC_INTERNAL_ANNOTATED_LOCK_H_
#define WEFT_SYNC_INTERNAL_ANNOTATED_LOCK_H_

#include <concepts>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace weft {

class Mutex;
class RWMutex;

namespace internal {
template <class T>
concept AnnotatedLock = std::same_as<T, Mutex> || std::same_as<T, RWMutex>;
}  // namespace internal
}  // namespace weft

template <weft::internal::AnnotatedLock Lock>
class ABSL_SCOPED_LOCKABLE std::lock_guard<Lock> {
 public:
  using mutex_type = Lock;

  [[nodiscard, gnu::always_inline]] explicit lock_guard(Lock& lock)
      ABSL_EXCLUSIVE_LOCK_FUNCTION(lock)
      : lock_(lock) {
    lock_.lock();
  }
  lock_guard(Lock& lock, adopt_lock_t) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock) : lock_(lock) {}
  lock_guard(const lock_guard&) = delete;
  lock_guard& operator=(const lock_guard&) = delete;
  [[gnu::always_inline]] ~lock_guard() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  Lock& lock_;
};

#endif  // WEFT_SYNC_INTERNAL_ANNOTATED_LOCK_H_
