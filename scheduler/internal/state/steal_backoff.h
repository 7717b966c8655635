#ifndef WEFT_SCHEDULER_INTERNAL_STATE_STEAL_BACKOFF_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_STEAL_BACKOFF_H_

#include <algorithm>
#include <atomic>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {

// Decides how long work must wait in one processor's queue before another processor steals it.
//
// A steal is unprofitable if the thief or the victim runs out of work right after it, and it has
// also cost the victim its lock biases. Both processors then back off for a while, because the work
// may now be on either.
//
// Any thread may use it. Every field is a hint, so an update that a race loses is harmless.
class StealBackoff {
 public:
  // Returns how long a thief waits before it steals from this processor.
  Nanos GetStealDelay(Nanos now) const { return std::min(GetBackoff(now), kMaxStealDelay); }

  // Returns whether its goroutines should stay together for as long as they keep switching.
  bool PrefersLocality(Nanos now) const { return GetBackoff(now) > kMaxStealDelay; }

  // Called on the stealing processor's instance after a successful steal from `victim`.
  void RecordSteal(StealBackoff& victim, Nanos now) {
    SetPeer(victim, /*is_thief=*/true, now);
    victim.SetPeer(*this, /*is_thief=*/false, now);
  }

  // Called when this processor's queue has become empty.
  void RecordOutOfWork(Nanos now) {
    StealBackoff* const peer = peer_.exchange(nullptr, kRelaxed);
    if (peer == nullptr) return;
    const bool unprofitable = now - steal_time_.load(kRelaxed) < 2 * kMigrationCost;
    if (!unprofitable && !is_thief_.load(kRelaxed)) return;
    if (unprofitable) CountHeuristic(Heuristic::kStealBackoff);
    const Nanos doubled =
        std::min(2 * std::max(GetBackoff(now), peer->GetBackoff(now)), kMaxBackoff);
    for (StealBackoff* backoff : {this, peer}) {
      backoff->penalty_.store(unprofitable ? doubled - kMigrationCost : 0, kRelaxed);
      backoff->penalty_time_.store(now, kRelaxed);
    }
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr Nanos kMaxBackoff = 4 * kMaxStealDelay;

  Nanos GetBackoff(Nanos now) const {
    const Nanos half_lives =
        std::clamp<Nanos>((now - penalty_time_.load(kRelaxed)) / kStealBackoffHalfLife, 0, 62);
    return kMigrationCost + (penalty_.load(kRelaxed) >> half_lives);
  }

  void SetPeer(StealBackoff& peer, bool is_thief, Nanos now) {
    steal_time_.store(now, kRelaxed);
    is_thief_.store(is_thief, kRelaxed);
    peer_.store(&peer, kRelaxed);
  }

  Atomic<Nanos> penalty_{0};
  Atomic<Nanos> penalty_time_{0};

  // The last steal that involved this processor. It is cleared when the processor runs out of work.
  Atomic<StealBackoff*> peer_{nullptr};
  Atomic<Nanos> steal_time_{0};
  Atomic<bool> is_thief_{false};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_STEAL_BACKOFF_H_
