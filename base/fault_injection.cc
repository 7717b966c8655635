#include "weft/base/fault_injection.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/errno_saver.h"
#include "weft/base/random.h"

namespace weft::internal {
namespace {

// At first, one call in kInitialDelayPeriod from a call site is delayed. The period grows with the
// site's call count, so most of the delays fall on slow paths, which tests execute least.
constexpr std::uint32_t kInitialDelayPeriod = 8;
constexpr std::uint32_t kCallsPerPeriodIncrement = 4;
constexpr std::uint16_t kMaxCallCount = 60'000;
// This is long enough for another thread to wake up and run.
constexpr std::uint32_t kMaxSleepDuration = 200 * kMicrosecond;
constexpr std::uint32_t kMaxSpinIterations = 500;

// Indexed by a hash of the call site's address. Lost updates are harmless.
constinit std::array<std::atomic<std::uint16_t>, 1 << 16> call_counts{};
constinit std::atomic<std::uint64_t> next_seed{0};

[[gnu::constructor]] void ReadSeed() {
  if (const char* seed = std::getenv("WEFT_HOSTILE_SEED")) {
    next_seed = Random(std::strtoull(seed, nullptr, 0)).Next();
  }
}

std::uint32_t GetRandomBelow(std::uint32_t bound) {
  [[gnu::tls_model("initial-exec")]] thread_local Random random(
      next_seed.fetch_add(1, std::memory_order_relaxed));
  return random.Uniform(bound);
}

}  // namespace

[[gnu::noinline]] bool ShouldInjectFault(std::uint32_t one_in) {
  return GetRandomBelow(one_in) == 0;
}

[[gnu::noinline]] void InjectRandomDelay() {
  auto& call_count = call_counts[reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)) %
                                 call_counts.size()];
  const std::uint16_t count = call_count.load(std::memory_order_relaxed);
  if (count < kMaxCallCount) call_count.store(count + 1, std::memory_order_relaxed);
  if (!ShouldInjectFault(kInitialDelayPeriod + (count / kCallsPerPeriodIncrement))) return;

  // These are raw system calls, because weft wraps the libc functions.
  const ErrnoSaver errno_saver;
  if (ShouldInjectFault(4)) {
    const timespec delay = ToTimespec(GetRandomBelow(kMaxSleepDuration));
    syscall(SYS_nanosleep, &delay, nullptr);
  } else if (ShouldInjectFault(16)) {
    syscall(SYS_sched_yield);
  } else {
    for (std::uint32_t remaining = GetRandomBelow(kMaxSpinIterations); remaining > 0; --remaining)
      CpuRelax();
  }
}

}  // namespace weft::internal
