#ifndef WEFT_BASE_SPIN_LOCK_H_
#define WEFT_BASE_SPIN_LOCK_H_

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/lock_rank.h"
#include "weft/base/platform.h"

namespace weft::internal {

// The runtime's lock, for critical sections of a few dozen instructions. Unlock is a plain store
// and the last access to the lock, so the next holder may destroy it. Hold it only inside the
// runtime (see ThreadState), because a holder must not be preempted.
class ABSL_LOCKABLE SpinLock {
 public:
  constexpr explicit SpinLock(LockRank rank = LockRank::kLeaf) : rank_(rank) {}
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;

  WEFT_ALWAYS_INLINE void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    RecordLock(rank_);
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      LockContended();
    }
  }

  WEFT_ALWAYS_INLINE void Unlock() ABSL_UNLOCK_FUNCTION() {
    RecordUnlock(rank_);
    locked_.store(false, std::memory_order_release);
  }

 private:
  void LockContended();

  Atomic<bool> locked_{false};
  LockRank rank_;
};

class ABSL_SCOPED_LOCKABLE SpinLockHolder {
 public:
  explicit SpinLockHolder(SpinLock& lock) ABSL_EXCLUSIVE_LOCK_FUNCTION(lock) : lock_(lock) {
    lock_.Lock();
  }
  SpinLockHolder(const SpinLockHolder&) = delete;
  SpinLockHolder& operator=(const SpinLockHolder&) = delete;
  ~SpinLockHolder() ABSL_UNLOCK_FUNCTION() { lock_.Unlock(); }

 private:
  SpinLock& lock_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_SPIN_LOCK_H_
