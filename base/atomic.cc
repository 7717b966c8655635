#include "weft/base/atomic.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"

namespace weft::internal {

alignas(kCacheLineSize) constinit std::atomic<bool> membarrier_enabled{false};

namespace {

// A first pause of about 100 ns lets the other thread finish. Doubling the pause lets that thread
// perform a series of operations before the cache line moves again.
constexpr int kInitialSpinIterations = 4;
constexpr int kSpinRounds = 7;
// After this many rounds, the other thread has been descheduled and yielding has not helped, so
// Backoff sleeps.
constexpr int kYieldRounds = kSpinRounds + 8;
constexpr Nanos kBackoffSleepDuration = 50 * kMicrosecond;

bool CallMembarrier(int command) {
  const ErrnoSaver errno_saver;
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool RegisterForMembarrier() {
  static const bool registered = CallMembarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return registered;
}

}  // namespace

void FutexWait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Nanos deadline) {
  const ErrnoSaver errno_saver;
  const timespec timeout = ToTimespec(std::max<Nanos>(deadline, 0));
  // ThreadSanitizer runs a signal handler only after the call returns. A signal ends a timed wait
  // but restarts an untimed one, so that build always passes a timeout.
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kNever && !kThreadSanitizer ? nullptr : &timeout, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void FutexWake(const Atomic<std::uint32_t>* word) {
  const ErrnoSaver errno_saver;
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Backoff::Pause() {
  if (round_count_ < kSpinRounds) {
    for (int remaining = kInitialSpinIterations << round_count_; remaining > 0; --remaining)
      CpuRelax();
  } else if (round_count_ < kYieldRounds) {
    sched_yield();
  } else {
    const Atomic<std::uint32_t> sleep_word{0};
    FutexWait(sleep_word, 0, MonotonicNow() + kBackoffSleepDuration);
    return;
  }
  ++round_count_;
}

}  // namespace weft::internal

namespace weft {

void EnableAsymmetricFence() {
  // ThreadSanitizer cannot see the ordering that the kernel provides.
  internal::membarrier_enabled.store(
      !internal::kThreadSanitizer && internal::RegisterForMembarrier(), std::memory_order_relaxed);
}

void HeavyFence() {
  internal::FullFence();
  // This does not read `membarrier_enabled`, because a LightFence may observe that flag as set
  // before this thread does.
  if (internal::RegisterForMembarrier() &&
      !internal::CallMembarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    internal::Fatal("membarrier(2) succeeded when the runtime started, but is denied now");
  }
}

}  // namespace weft
