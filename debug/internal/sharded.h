#ifndef WEFT_DEBUG_INTERNAL_SHARDED_H_
#define WEFT_DEBUG_INTERNAL_SHARDED_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/platform.h"
#include "weft/base/spin_lock.h"

namespace weft::internal {

// Instances of T, each under its own lock, so that processors seldom contend. Call the methods
// inside the runtime. `visit` must take no lock.
template <class T>
class Sharded {
 public:
  static constexpr std::size_t kShardCount = 16;

  // Calls `visit` with the instance for `id`.
  template <class F>
  void WithShard(std::uint64_t id, F visit) {
    Shard& shard = shards_[id % kShardCount];
    const SpinLockHolder holder(shard.lock);
    visit(shard.value);
  }

  // It takes no lock, so no other thread may use this object meanwhile.
  template <class F>
  void ForEachShardUnlocked(F visit) {
    for (Shard& shard : shards_) visit(shard.value);
  }

 private:
  struct alignas(kCacheLineSize) Shard {
    SpinLock lock;
    T value;
  };

  std::array<Shard, kShardCount> shards_;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_SHARDED_H_
