#include "weft/base/spin_lock.h"

namespace weft::internal {

void SpinLock::LockContended() {
  Backoff backoff;
  do {
    backoff.Pause();
  } while (locked_.load(std::memory_order_relaxed) ||
           locked_.exchange(true, std::memory_order_acquire));
}

}  // namespace weft::internal
