#ifndef WEFT_SYNC_MUTEX_H_
#define WEFT_SYNC_MUTEX_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/priority.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/annotated_lock.h"

namespace weft {
namespace internal {

// Returns the id of the goroutine that holds the Mutex for which `waiter` waits. Returns 0 if
// `waiter` waits for something else, or if no goroutine holds the mutex. `waiter` must be
// suspended.
std::uint64_t GetAwaitedMutexHolderId(const Goroutine& waiter);

}  // namespace internal

// A lock whose waiting goroutines park, and so occupy no thread. It works with std::lock_guard,
// std::unique_lock and std::scoped_lock, and may be held across any wait.
//
// As in Go, it is not recursive, and any goroutine or thread may unlock it. A new caller may
// acquire it ahead of the waiters, until one of them has waited for a millisecond. The last holder
// may destroy it as soon as it has unlocked it. A waiter lends its priority to the holder.
class ABSL_LOCKABLE Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  WEFT_ALWAYS_INLINE void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (!TryLockFast()) [[unlikely]] {
      Lock(nullptr);
    }
  }

  // The caller holds the mutex if and only if this returns ok. Clang's analysis cannot see that, so
  // follow it with AssertHeld.
  absl::Status lock(const Context& context);

  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true);

  // It is a fatal error if the mutex is not locked.
  WEFT_ALWAYS_INLINE void unlock() ABSL_UNLOCK_FUNCTION() {
    if (!TryUnlockFast()) [[unlikely]] {
      Unlock();
    }
  }

  // It is a fatal error if no goroutine or thread holds the mutex.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK();

 private:
  friend class Cond;
  friend std::uint64_t internal::GetAwaitedMutexHolderId(const internal::Goroutine& waiter);

  // Values of `holder_` other than a goroutine's id.
  static constexpr std::int64_t kFree = 0;
  static constexpr std::int64_t kHandedOff = -1;  // Reserved for `woken_waiter_`.
  static constexpr std::int64_t kPlainThread = INT64_MAX;

  std::int64_t holder() const { return holder_.load(std::memory_order_relaxed); }

  // These two require `lock_`.
  WEFT_ALWAYS_INLINE void SetHolder(const ThreadState& thread) {
    std::int64_t id = kPlainThread;
    if (!internal::IsPlainThread(thread)) [[likely]] {
      const internal::Goroutine* const self = internal::GetGoroutine(thread);
      holder_goroutine_.store(self, std::memory_order_relaxed);
      id = static_cast<std::int64_t>(self->id);
    }
    holder_.store(id, std::memory_order_relaxed);
  }

  WEFT_ALWAYS_INLINE bool AcquireIfFree(const ThreadState& thread) {
    if (holder() != kFree) [[unlikely]] {
      return false;
    }
    SetHolder(thread);
    return true;
  }

  // Returns `action(thread)`, called under `lock_`, if that is biased to the caller and the thread
  // has no request flags set. Otherwise returns false. It makes no function call.
  template <class F>
  WEFT_ALWAYS_INLINE bool TryWithBias(F action) {
    ThreadState& thread = CurrentThread();
    internal::BiasedGuard guard;
    bool result = false;
    if (thread.EnterRuntime() == 0 && lock_.LockIfBiased(thread.bias, guard)) [[likely]] {
      result = action(thread);
      guard.Unlock();
    }
    thread.LeaveRuntime();
    return result;
  }

  WEFT_ALWAYS_INLINE bool TryLockFast() {
    return TryWithBias([this](const ThreadState& thread) { return AcquireIfFree(thread); });
  }

  WEFT_ALWAYS_INLINE bool TryUnlockFast() {
    return TryWithBias([this](const ThreadState& /*thread*/) {
      if (holder() <= kFree || (woken_waiter_ == nullptr && !waiters_.empty())) [[unlikely]] {
        return false;
      }
      holder_.store(kFree, std::memory_order_relaxed);
      return true;
    });
  }

  // Unlocks the mutex. Call it inside the runtime.
  void Release(ThreadState& thread);

  // These return false if the context ends first.
  bool Lock(internal::ContextState* context);
  bool LockSlow(internal::RuntimeScope& scope, internal::ContextState* context);

  void Unlock();
  void SpinWhileHeld(ThreadState& thread) const;

  // Returns the less urgent of the holder and the woken waiter, or null. Any thread may call it,
  // and the result is a hint.
  const internal::Goroutine* GetBlocker() const;

  // These require `lock_`, and ReleaseAndWakeNext unlocks it.
  void SetWokenWaiter(const internal::Sleeper* sleeper);
  // Records the level of `self`, which is about to wait. Returns whether it should donate it.
  bool RecordWaiterLevel(const internal::Goroutine& self);
  void ClearAbandonedWaiter();
  void ReleaseAndWakeNext(ThreadState& thread, internal::BiasedGuard guard);

  internal::BiasedLock<internal::LockRank::kWaitQueue> lock_;
  // Written under `lock_`; any thread may read it.
  internal::Atomic<std::int64_t> holder_{kFree};
  // For GetBlocker: the last goroutine that held the mutex, and `woken_waiter_` if it is one.
  internal::Atomic<const internal::Goroutine*> holder_goroutine_{nullptr};
  internal::Atomic<const internal::Goroutine*> woken_goroutine_{nullptr};
  // `lock_` guards these fields.
  bool starving_ = false;
  internal::Level least_urgent_waiter_level_ = 0;  // Since the queue was last empty.
  internal::WaitQueue waiters_;
  const internal::Sleeper* woken_waiter_ = nullptr;  // Woken, and has not retried yet.
};

}  // namespace weft

#endif  // WEFT_SYNC_MUTEX_H_
