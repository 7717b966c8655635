#ifndef WEFT_BASE_LOCK_RANK_H_
#define WEFT_BASE_LOCK_RANK_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/base/platform.h"

namespace weft::internal {

// A thread must acquire locks in this order, which debug builds check. Code that holds two locks of
// one rank orders them by other means, such as by address.
enum class LockRank : std::uint8_t {
  kTimerOwner,  // Serializes starting and stopping one timer.
  kTimers,      // Held while a timer's callback runs.
  kContext,     // Held while cancellation claims a context's waiters.
  kWaitQueue,   // Channels, locks and descriptors.
  kScheduler,   // Idle lists and leases.
  kLocalQueue,
  kGlobalQueue,
  kPool,  // Free lists.
  kLeaf,  // No other lock is acquired while it is held.
};

inline constexpr std::size_t kLockRankCount = std::to_underlying(LockRank::kLeaf) + 1;

void CheckLockOrder(LockRank rank);
void AddToHeldLockCount(LockRank rank, int delta);

WEFT_ALWAYS_INLINE void RecordLock(LockRank rank) {
  if constexpr (kDebugChecks) {
    CheckLockOrder(rank);
    AddToHeldLockCount(rank, 1);
  }
}

WEFT_ALWAYS_INLINE void RecordUnlock(LockRank rank) {
  if constexpr (kDebugChecks) AddToHeldLockCount(rank, -1);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_LOCK_RANK_H_
