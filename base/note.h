#ifndef WEFT_BASE_NOTE_H_
#define WEFT_BASE_NOTE_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"

namespace weft {

// A wake-up event for one sleeping thread, like Go's `note`. Wake may precede Sleep, and several
// calls to Wake count as one. The sleeping thread may destroy the note as soon as Sleep returns
// true.
class Note {
 public:
  // Waits for a Wake and consumes it. Returns false if `deadline` passes first.
  bool Sleep(Nanos deadline = kNever) {
    for (;;) {
      std::uint32_t state = kClear;
      // Acquire pairs with Wake.
      state_.compare_exchange_strong(state, kSleeping, std::memory_order_acquire);
      if (state == kWoken) return ConsumeWake();
      internal::FutexWait(state_, kSleeping, deadline);
      if (deadline != kNever && MonotonicNow() >= deadline) return ConsumeWake();
    }
  }

  void Wake() {
    if (state_.exchange(kWoken, std::memory_order_release) == kSleeping) {
      internal::FutexWake(&state_);
    }
  }

  // Returns whether Sleep would return immediately, for a thread that spins before it sleeps.
  bool woken() const { return state_.load(std::memory_order_relaxed) == kWoken; }

 private:
  enum : std::uint32_t { kClear, kSleeping, kWoken };

  bool ConsumeWake() { return state_.exchange(kClear, std::memory_order_acquire) == kWoken; }

  internal::Atomic<std::uint32_t> state_{kClear};
};

}  // namespace weft

#endif  // WEFT_BASE_NOTE_H_
