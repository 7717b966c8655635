#include "weft/gc_stw/participant.h"

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/thread_state.h"

namespace weft {

void Participant::WaitForRelease() {
  if (internal::SpinUntil(MonotonicNow() + kSpinDuration, [this] { return !HasAnyBit(kParked); })) {
    return;
  }
  for (;;) {
    std::uint32_t state = state_.load(std::memory_order_acquire);  // Pairs with Release.
    if ((state & kParked) == 0) return;
    if (TryTransition(state, state | kInFutexWait)) {
      internal::FutexWait(state_, state | kInFutexWait);
    }
  }
}

void Participant::DeliverPendingSignals() {
  // `state_` never has this value, so the call returns immediately, after any pending handlers have
  // run.
  internal::FutexWait(state_, UINT32_MAX);
}

bool Participant::ClaimOrRequestStop() {
  std::uint32_t state = state_.load(std::memory_order_relaxed);
  for (;;) {
    if ((state & kSafe) != 0) {
      if (TryTransition(state, state | kClaimed)) return true;
      continue;
    }
    // The flag is set first, so that the thread always clears it afterward, when it parks.
    thread_.SetRequestFlags(ThreadState::kStop);
    if (TryTransition(state, kRequested | kInterrupted)) return false;
    thread_.ClearRequestFlags(ThreadState::kStop);
  }
}

bool Participant::CancelStopRequest() {
  // The flag is cleared first, because once the request is canceled the thread may leave and exit.
  thread_.ClearRequestFlags(ThreadState::kStop);
  std::uint32_t expected = kRequested | kInterrupted;
  return TryTransition(expected, kInterrupted);
}

void Participant::Release() {
  const auto* const word = &state_;
  std::uint32_t state = state_.load(std::memory_order_relaxed);
  do {
    if ((state & kClaimed) == 0) return;
  } while (!TryTransition(state, (state & kRunAfterRelease) != 0 ? state & kInterrupted : kSafe));
  if ((state & kInFutexWait) != 0) internal::FutexWake(word);
}

}  // namespace weft
