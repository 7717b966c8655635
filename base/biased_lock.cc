#include "weft/base/biased_lock.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

namespace weft::internal {
namespace {

// This many biased acquisitions save far more time than one revocation costs.
constexpr std::uint32_t kMaxBiasThreshold = 1 << 17;
constexpr std::uint32_t kBiasThresholdGrowthFactor = 8;

// WaitWhileReacquired starts with this many spin iterations, and doubles them up to the time limit.
// The duration of an iteration differs tenfold between CPU models.
constexpr int kMinPauseIterations = 64;
constexpr Nanos kMaxBurstWait = 10 * kMicrosecond;
// Moving a lock and its data to another CPU takes about this long.
constexpr Nanos kCacheTransferTime = 100;

// Tokens are never reused, so a lock's stale token matches no owner.
constinit Atomic<std::uint64_t> last_token{0};

}  // namespace

void BiasedLockBase::LockWordSlow(BiasOwner* self, LockRank rank, bool contended) {
  if (contended && rank == LockRank::kWaitQueue) WaitWhileReacquired();
  for (Backoff backoff; contended;) {
    backoff.Pause();
    contended = word_.load(std::memory_order_relaxed) != nullptr ||
                word_.exchange(this, std::memory_order_acquire) != nullptr;
  }
  if (last_owner_ != self) {
    if (token_.load(std::memory_order_relaxed) != 0) RevokeBias(*last_owner_, rank);
    last_owner_ = self;
  } else if (acquisitions_until_bias_.load(std::memory_order_relaxed) == 0 && self != nullptr) {
    GrantBias(*self);
  }
  acquisitions_until_bias_.store(bias_threshold_, std::memory_order_relaxed);
}

// Waits while another thread reacquires the lock faster than its cache line could move between
// CPUs. In that state, two contending threads have less throughput than one.
void BiasedLockBase::WaitWhileReacquired() const {
  const auto read_counter = [this] {
    return static_cast<int>(acquisitions_until_bias_.load(std::memory_order_relaxed));
  };
  const Nanos start_time = MonotonicNow();
  int counter = read_counter();
  int iteration_count = kMinPauseIterations;
  for (Nanos time = start_time; time - start_time < kMaxBurstWait; iteration_count *= 2) {
    for (int i = 0; i < iteration_count; ++i) CpuRelax();
    const int previous_counter = std::exchange(counter, read_counter());
    const Nanos previous_time = std::exchange(time, MonotonicNow());
    if (std::abs(previous_counter - counter) * kCacheTransferTime <= time - previous_time) return;
  }
}

void BiasedLockBase::RevokeBias(BiasOwner& owner, LockRank rank) {
  {
    const SpinLockHolder holder(owner.token_lock_);
    if (owner.token_.load(std::memory_order_relaxed) == token_.load(std::memory_order_relaxed)) {
      owner.cooldown_end_time_.store(
          MonotonicNow() + owner.cooldown_.load(std::memory_order_relaxed),
          std::memory_order_relaxed);
      owner.token_.store(BiasOwner::kNoToken, std::memory_order_relaxed);
      HeavyFence();
      bias_threshold_ = std::min(bias_threshold_ * kBiasThresholdGrowthFactor, kMaxBiasThreshold);
    }
  }
  const Atomic<const void*>& held_lock = owner.held_locks_[std::to_underlying(rank)];
  // Acquire pairs with BiasedGuard::Unlock.
  for (Backoff backoff; held_lock.load(std::memory_order_acquire) == this;) backoff.Pause();
  token_.store(0, std::memory_order_relaxed);
}

void BiasedLockBase::GrantBias(BiasOwner& owner) {
  if (!IsLightFenceFree()) return;
  std::uint64_t token = owner.token_.load(std::memory_order_relaxed);
  if (token == BiasOwner::kNoToken) {
    if (MonotonicNow() < owner.cooldown_end_time_.load(std::memory_order_relaxed)) return;
    const SpinLockHolder holder(owner.token_lock_);
    token = last_token.fetch_add(1, std::memory_order_relaxed) + 1;
    owner.token_.store(token, std::memory_order_relaxed);
  }
  token_.store(token, std::memory_order_relaxed);
}

}  // namespace weft::internal
