#ifndef WEFT_SYNC_RW_MUTEX_H_
#define WEFT_SYNC_RW_MUTEX_H_

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/context.h"
#include "weft/sync/internal/annotated_lock.h"

namespace weft {

// A lock for one writer or many readers. It works with std::lock_guard, std::unique_lock and
// std::shared_lock, and may be held across any wait.
//
// As in Go, a waiting writer blocks new readers, so a reader must not lock it twice. The readers
// that waited for one writer acquire it before the next writer. Any goroutine or thread may unlock
// it, and the last holder may destroy it as soon as it has unlocked it.
class ABSL_LOCKABLE RWMutex {
 public:
  constexpr RWMutex() = default;
  RWMutex(const RWMutex&) = delete;
  RWMutex& operator=(const RWMutex&) = delete;

  WEFT_ALWAYS_INLINE void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    internal::PollRequests(internal::CallKind::kMayWait);
    if (!CompareAndSwap(0, kWriteLocked, std::memory_order_acquire)) LockSlow(nullptr);
  }
  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true);
  // It is a fatal error if the mutex is not locked for writing.
  WEFT_ALWAYS_INLINE void unlock() ABSL_UNLOCK_FUNCTION() {
    internal::PollRequests(internal::CallKind::kKeepsThread);
    if (!CompareAndSwap(kWriteLocked, 0, std::memory_order_release)) UnlockSlow();
  }

  WEFT_ALWAYS_INLINE void lock_shared() ABSL_SHARED_LOCK_FUNCTION() {
    internal::PollRequests(internal::CallKind::kMayWait);
    if ((word_.fetch_add(kReaderIncrement, std::memory_order_acquire) & kFlagMask) != 0) {
      LockSharedSlow(nullptr);
    }
  }
  [[nodiscard]] bool try_lock_shared() ABSL_SHARED_TRYLOCK_FUNCTION(true);
  // It is a fatal error if the mutex is not locked for reading.
  WEFT_ALWAYS_INLINE void unlock_shared() ABSL_UNLOCK_FUNCTION() {
    internal::PollRequests(internal::CallKind::kKeepsThread);
    const std::uint64_t previous_word =
        word_.fetch_sub(kReaderIncrement, std::memory_order_release);
    if (previous_word == 0) ReportUnlockWithoutReader();
    if ((previous_word & kFlagMask) != 0) UnlockSharedSlow();
  }

  // The caller holds the lock if and only if these return ok. Clang's analysis cannot see that, so
  // follow them with AssertHeld or AssertReaderHeld.
  absl::Status lock(const Context& context);
  absl::Status lock_shared(const Context& context);

  // AssertHeld requires a writer, and AssertReaderHeld a writer or a reader. Failure is a fatal
  // error.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK();
  void AssertReaderHeld() const ABSL_ASSERT_SHARED_LOCK();

 private:
  friend class Cond;

  // The value of `holders_` while a writer holds the mutex.
  static constexpr std::int64_t kWriter = -1;

  // The layout of `word_`. The reader count is above the flags, and is meaningless while one is
  // set.
  static constexpr std::uint64_t kInflated = 1;  // The state is in `holders_`.
  static constexpr std::uint64_t kWriteLocked = 2;
  static constexpr std::uint64_t kFlagMask = kInflated | kWriteLocked;
  static constexpr std::uint64_t kReaderIncrement = 4;

  WEFT_ALWAYS_INLINE bool CompareAndSwap(std::uint64_t expected, std::uint64_t desired,
                                         std::memory_order order) {
    return word_.compare_exchange_strong(expected, desired, order, std::memory_order_relaxed);
  }

  [[noreturn, gnu::cold]] static void ReportUnlockWithoutReader();
  void UnlockSlow();
  void UnlockSharedSlow();
  std::int64_t GetHolders() const;

  // These return false if the context ends first.
  bool LockSlow(internal::ContextState* context) ABSL_NO_THREAD_SAFETY_ANALYSIS;
  bool LockSharedSlow(internal::ContextState* context) ABSL_NO_THREAD_SAFETY_ANALYSIS;

  // Call these inside the runtime, without `lock_`. Release unlocks the mutex for a writer.
  void Release(ThreadState& thread);
  void SkipStaleWriters(ThreadState& thread);

  // Acquires `lock_`, and moves the state from `word_` to `holders_`.
  internal::BiasedGuard LockAndInflate(ThreadState& thread);

  // These require `lock_`.
  std::int64_t DecodeHolders(std::uint64_t word) const;
  bool HasNoWaiterToWake() const;
  void SetHoldersAndTryDeflate(std::int64_t holders);
  bool CanAcquireShared();
  bool TryAcquireShared();
  void GrantToReaders(internal::WakeList& woken);
  void GrantToWaiters(internal::WakeList& woken);

  // Any thread accesses it. Each acquire pairs with the release by the previous holder, or with the
  // store in SetHoldersAndTryDeflate.
  internal::Atomic<std::uint64_t> word_{0};

  mutable internal::BiasedLock<internal::LockRank::kWaitQueue> lock_;
  // `lock_` guards these fields.
  std::int64_t holders_ = 0;                         // The number of readers, or kWriter.
  const internal::Sleeper* woken_writer_ = nullptr;  // Woken, and has not retried yet.
  internal::WaitQueue writers_;
  internal::WaitQueue readers_;
};

// Holds an RWMutex for reading. Unlike std::shared_lock, Clang's analysis understands it.
class ABSL_SCOPED_LOCKABLE ReaderLock {
 public:
  [[nodiscard, gnu::always_inline]] explicit ReaderLock(RWMutex& mutex)
      ABSL_SHARED_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock_shared();
  }
  ReaderLock(const ReaderLock&) = delete;
  ReaderLock& operator=(const ReaderLock&) = delete;
  [[gnu::always_inline]] ~ReaderLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock_shared(); }

 private:
  RWMutex& mutex_;
};

}  // namespace weft

#endif  // WEFT_SYNC_RW_MUTEX_H_
