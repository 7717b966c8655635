#ifndef WEFT_BASE_SINGLE_WRITER_H_
#define WEFT_BASE_SINGLE_WRITER_H_

#include <atomic>
#include <type_traits>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"

namespace weft::internal {

// Adds `amount` to a counter that has one writer at a time, without a read-modify-write
// instruction. Returns the new value.
template <class T>
WEFT_ALWAYS_INLINE T AddSingleWriter(Atomic<T>& counter, std::type_identity_t<T> amount = 1) {
  const T value = counter.load(std::memory_order_relaxed) + amount;
  counter.store(value, std::memory_order_relaxed);
  return value;
}

}  // namespace weft::internal

#endif  // WEFT_BASE_SINGLE_WRITER_H_
