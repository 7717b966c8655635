// The shared set of gray objects, which are marked but not yet scanned. It also enables and
// disables the write barrier. One lock covers both, so that no object can become gray after marking
// has been found complete.

#ifndef WEFT_GC_INTERNAL_GRAY_SET_H_
#define WEFT_GC_INTERNAL_GRAY_SET_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/page_vector.h"
#include "weft/base/spin_lock.h"
#include "weft/gc/internal/page_map.h"

namespace weft::internal::heap {

// An object to scan, or the unscanned remainder of a large one.
struct GrayObject {
  // A heap offset, because an address left in a register would keep the object alive.
  std::size_t offset;
  std::size_t bytes;
};

// Call it inside the runtime, or as the collector's coordinator.
class GraySet {
 public:
  void EnableBarrier(Color white);
  // If the set is empty, disables the barrier and returns the number of bytes that were marked.
  std::optional<std::size_t> TryDisableBarrier();

  // Does nothing unless the barrier is enabled and `slot` is white.
  void Shade(Slot slot);

  // Moves the newest objects into `batch`, leaving some for other markers. Returns their count.
  std::size_t PopBatch(std::span<GrayObject> batch);
  void PushBatch(std::span<const GrayObject> batch, std::size_t marked_bytes);

  // The result is only a hint, because it is read without the lock.
  bool empty() const { return empty_.load(std::memory_order_relaxed); }

 private:
  alignas(kCacheLineSize) SpinLock lock_;
  Atomic<bool> empty_{true};
  std::optional<Color> white_ ABSL_GUARDED_BY(lock_);
  std::size_t marked_bytes_ ABSL_GUARDED_BY(lock_) = 0;
  PageVector<GrayObject> objects_ ABSL_GUARDED_BY(lock_);
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_GRAY_SET_H_
