// A spin lock that needs no read-modify-write instruction while one owner acquires it repeatedly.
//
// Most channels and run queues are used from one processor for long periods, during which an atomic
// exchange would take longer than the rest of the operation. After a number of consecutive
// acquisitions the lock is therefore biased: it stores its owner's token, and the owner then
// acquires it with a plain store to its own memory. Any other thread acquires the lock word and
// revokes the bias:
//
//   owner                            revoker, holding the lock word
//   owner.held_lock = lock           change owner.token
//   CompilerFence                    HeavyFence
//   lock.token == owner.token?       wait while owner.held_lock == lock
//
// Either the owner sees the changed token, or the revoker sees that the owner holds the lock.
//
// A HeavyFence costs as much as a thousand exchanges, so three rules keep revocations rare.
// Changing the token revokes all of the owner's biases with one fence. The owner then gets no new
// bias during a cooldown, which bounds the rate of fences. Finally, the bias threshold of the lock
// that caused the fence is raised, so that it does not repeatedly revoke the biases of the owner's
// other locks.
#ifndef WEFT_BASE_BIASED_LOCK_H_
#define WEFT_BASE_BIASED_LOCK_H_

#include <array>
#include <cstdint>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/lock_rank.h"
#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"

namespace weft::internal {

// The identity to which locks are biased. One thread at a time may use it, and it must outlive
// every lock that it has acquired.
class BiasOwner {
 public:
  constexpr BiasOwner() = default;

  // Sets the time after a revocation during which this owner gets no new bias.
  void set_cooldown(Nanos cooldown) { cooldown_.store(cooldown, std::memory_order_relaxed); }

 private:
  template <LockRank>
  friend class BiasedLock;
  friend class BiasedLockBase;

  static constexpr std::uint64_t kNoToken = ~std::uint64_t{0};  // Matches no lock.

  Atomic<std::uint64_t> token_{kNoToken};
  // For each rank, the lock that the owner holds through its bias. Only the owner writes this.
  std::array<Atomic<const void*>, kLockRankCount> held_locks_{};

  SpinLock token_lock_;  // Held from the change of `token_` until the HeavyFence has completed.
  Atomic<Nanos> cooldown_{kMillisecond};
  Atomic<Nanos> cooldown_end_time_{0};
};

// Releases a BiasedLock with one store, whether it was acquired through the bias or the lock word.
// The lock may be destroyed immediately afterward.
class [[nodiscard]] BiasedGuard {
 public:
  BiasedGuard() = default;
  WEFT_INLINE_IF_OPTIMIZED void Unlock() const {
    RecordUnlock(rank_);
    // Release pairs with the next acquisition or revocation.
    word_->store(nullptr, std::memory_order_release);
  }

 private:
  template <LockRank>
  friend class BiasedLock;

  BiasedGuard(Atomic<const void*>& word, LockRank rank) : word_(&word), rank_(rank) {}

  Atomic<const void*>* word_ = nullptr;
  LockRank rank_{};
};

class BiasedLockBase {
 public:
  // The number of consecutive acquisitions after which a new lock is biased. A lower value would
  // bias locks that are about to change owner.
  static constexpr std::uint32_t kInitialBiasThreshold = 32;

  BiasedLockBase(const BiasedLockBase&) = delete;
  BiasedLockBase& operator=(const BiasedLockBase&) = delete;

 protected:
  constexpr BiasedLockBase() = default;
  ~BiasedLockBase() = default;

  WEFT_INLINE_IF_OPTIMIZED void LockWord(BiasOwner* self, LockRank rank) {
    const void* const holder = word_.exchange(this, std::memory_order_acquire);
    if (holder != nullptr || last_owner_ != self || CountAcquisition() == 0) [[unlikely]] {
      LockWordSlow(self, rank, /*contended=*/holder != nullptr);
    }
  }

  Atomic<const void*> word_{nullptr};
  Atomic<std::uint64_t> token_{0};  // Written under `word_`; 0 if the lock is not biased.

 private:
  void LockWordSlow(BiasOwner* self, LockRank rank, bool contended);
  void WaitWhileReacquired() const;
  void RevokeBias(BiasOwner& owner, LockRank rank);
  void GrantBias(BiasOwner& owner);

  WEFT_INLINE_IF_OPTIMIZED std::uint32_t CountAcquisition() {
    const std::uint32_t remaining = acquisitions_until_bias_.load(std::memory_order_relaxed) - 1;
    acquisitions_until_bias_.store(remaining, std::memory_order_relaxed);
    return remaining;
  }

  // `word_` guards these fields.
  BiasOwner* last_owner_ = nullptr;
  // Any thread may read this one, as a hint.
  Atomic<std::uint32_t> acquisitions_until_bias_{kInitialBiasThreshold};
  std::uint32_t bias_threshold_ = kInitialBiasThreshold;
};

// Hold this lock only inside the runtime. `self` is ThreadState::bias, which may be null.
template <LockRank kRank>
class BiasedLock : public BiasedLockBase {
 public:
  constexpr BiasedLock() = default;

  WEFT_INLINE_IF_OPTIMIZED BiasedGuard Lock(BiasOwner* self) {
    BiasedGuard guard;
    return LockIfBiased(self, guard) ? guard : LockNested(self);
  }

  // Acquires the lock if it is biased to `self`. This makes no function call, so a hot function
  // that handles failure with a tail call saves no registers, which would double its cost.
  [[nodiscard]] WEFT_INLINE_IF_OPTIMIZED bool LockIfBiased(BiasOwner* self, BiasedGuard& guard) {
    if (self == nullptr) [[unlikely]] {
      return false;
    }
    Atomic<const void*>& held_lock = self->held_locks_[std::to_underlying(kRank)];
    held_lock.store(static_cast<BiasedLockBase*>(this), std::memory_order_relaxed);
    CompilerFence();
    if (token_.load(std::memory_order_relaxed) != self->token_.load(std::memory_order_relaxed))
        [[unlikely]] {
      held_lock.store(nullptr, std::memory_order_release);  // Pairs with RevokeBias.
      return false;
    }
    CompilerFence();
    RecordLock(kRank);
    guard = {held_lock, kRank};
    return true;
  }

  // Acquires the lock word. Use this while holding another lock of this rank, because only one lock
  // of each rank can be held through a bias.
  WEFT_INLINE_IF_OPTIMIZED BiasedGuard LockNested(BiasOwner* self) {
    RecordLock(kRank);
    LockWord(self, kRank);
    return {word_, kRank};
  }
};

// Holds a BiasedLock for a scope.
class BiasedLockHolder {
 public:
  template <LockRank kRank>
  [[gnu::always_inline]] BiasedLockHolder(BiasedLock<kRank>& lock, BiasOwner* self)
      : guard_(lock.Lock(self)) {}
  BiasedLockHolder(const BiasedLockHolder&) = delete;
  BiasedLockHolder& operator=(const BiasedLockHolder&) = delete;
  [[gnu::always_inline]] ~BiasedLockHolder() { guard_.Unlock(); }

 private:
  BiasedGuard guard_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_BIASED_LOCK_H_
