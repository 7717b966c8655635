// Replaces base/atomic.h. It declares the same names, and each operation is one step of the
// explorer.
#ifndef WEFT_BASE_ATOMIC_H_
#define WEFT_BASE_ATOMIC_H_

#include <atomic>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/verify/memory_model.h"

namespace weft::internal {

template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  using SourceLocation = verify::SourceLocation;

  constexpr Atomic() = default;
  constexpr Atomic(T value) : value_(value) {}  // NOLINT: implicit, as std::atomic's is
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  T load(Order order = Order::seq_cst, SourceLocation location = SourceLocation::current()) const {
    return FromBits(verify::Load(cell(), order, location));
  }

  void store(T value, Order order = Order::seq_cst,
             SourceLocation location = SourceLocation::current()) {
    if (order == Order::seq_cst) {
      exchange(value, order, location);
    } else {
      verify::Store(cell(), ToBits(value), location);
    }
  }

  T exchange(T value, Order /*order*/ = {}, SourceLocation location = SourceLocation::current()) {
    return Update(location, [=](T /*old*/) { return value; });
  }
  T fetch_add(T amount, Order /*order*/ = {}, SourceLocation location = SourceLocation::current()) {
    return Update(location, [=](T old) { return old + amount; });
  }
  T fetch_sub(T amount, Order /*order*/ = {}, SourceLocation location = SourceLocation::current()) {
    return Update(location, [=](T old) { return old - amount; });
  }
  T fetch_and(T mask, Order /*order*/ = {}, SourceLocation location = SourceLocation::current()) {
    return Update(location, [=](T old) { return old & mask; });
  }
  T fetch_or(T mask, Order /*order*/ = {}, SourceLocation location = SourceLocation::current()) {
    return Update(location, [=](T old) { return old | mask; });
  }
  bool compare_exchange_strong(T& expected, T desired, Order /*success*/ = {},
                               Order /*failure*/ = {},
                               SourceLocation location = SourceLocation::current()) {
    const T comparand = expected;
    expected = Update(location, [=](T old) { return old == comparand ? desired : old; });
    return expected == comparand;
  }
  // As on x86-64, it never fails spuriously.
  bool compare_exchange_weak(T& expected, T desired, Order success = {}, Order failure = {},
                             SourceLocation location = SourceLocation::current()) {
    return compare_exchange_strong(expected, desired, success, failure, location);
  }

  verify::Cell cell() const { return {&value_, sizeof(T)}; }

 private:
  // Both supported architectures are little-endian.
  static std::uint64_t ToBits(T value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const void*>(&value), sizeof(T));
    return bits;
  }
  static T FromBits(std::uint64_t bits) {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
  }

  template <class F>
  T Update(SourceLocation location, F modify) {
    const T old = FromBits(verify::BeginUpdate(cell(), location));
    verify::FinishUpdate(cell(), ToBits(modify(old)));
    return old;
  }

  T value_{};
};

inline void FullFence(verify::SourceLocation location = verify::SourceLocation::current()) {
  verify::Fence(location);
}
// This models a process with membarrier(2), in which HeavyFence provides all of the ordering.
inline void LightFence() {}
inline void CompilerFence() {}
inline bool IsLightFenceFree() { return true; }

inline void FutexWait(const Atomic<std::uint32_t>& word, std::uint32_t expected,
                      Nanos deadline = kNever,
                      verify::SourceLocation location = verify::SourceLocation::current()) {
  verify::WaitOnFutex(word.cell(), expected, deadline, location);
}
inline void FutexWake(const Atomic<std::uint32_t>* word,
                      verify::SourceLocation location = verify::SourceLocation::current()) {
  verify::WakeFutex(word->cell(), location);
}

class Backoff {
 public:
  Backoff() = default;
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() { verify::EndSpin(); }

  void Pause(verify::SourceLocation location = verify::SourceLocation::current()) {
    verify::Spin(location);
  }
};

inline void CpuRelax() { verify::AdvanceClock(); }

}  // namespace weft::internal

namespace weft {
inline void HeavyFence(verify::SourceLocation location = verify::SourceLocation::current()) {
  verify::FenceAllThreads(location);
}
}  // namespace weft

#endif  // WEFT_BASE_ATOMIC_H_
