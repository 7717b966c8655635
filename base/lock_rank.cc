#include "weft/base/lock_rank.h"

#include <cstddef>
#include <utility>

#include "weft/base/fatal.h"

namespace weft::internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local int held_lock_counts[kLockRankCount];

void CheckLockOrder(LockRank rank) {
  for (std::size_t higher_rank = std::to_underlying(rank) + 1; higher_rank < kLockRankCount;
       ++higher_rank) {
    if (held_lock_counts[higher_rank] != 0) {
      ReportCheckFailure("locks are acquired in rank order", __FILE__, __LINE__);
    }
  }
}

void AddToHeldLockCount(LockRank rank, int delta) {
  held_lock_counts[std::to_underlying(rank)] += delta;
}

}  // namespace weft::internal
