#include "weft/sync/timer.h"

#include <cinttypes>

#include "weft/base/fatal.h"
#include "weft/scheduler/extension/park.h"

namespace weft {
namespace internal {

Nanos ChanTimer::Fire(TimerEntry& timer, Nanos expiry_time, Nanos now, WakeList& woken) {
  const auto& self = static_cast<const ChanTimer&>(timer);
  ChanCore& core = *GetChanCore(self.chan_);
  ChanTransfer transfer;
  {
    const BiasedLockHolder holder(core.lock, CurrentThread().bias);
    core.TrySend<true>(ToWord(ToTime(expiry_time)), transfer);
  }
  if (transfer.peer != nullptr) woken.PushBack(*transfer.peer->sleeper);
  if (self.period_ == 0) return kNever;
  return DeadlineAfter(now, self.period_ - ((now - expiry_time) % self.period_));
}

// The caller holds `lock_`.
bool ChanTimer::StopLocked(ThreadState& thread) {
  const bool was_pending = StopTimer(thread, *this);
  ChanCore& core = *GetChanCore(chan_);
  const BiasedLockHolder holder(core.lock, thread.bias);
  if constexpr (kThreadSanitizer) {
    // Receivers that are already parked do not acquire the lock again, so it would not order them
    // after the caller.
    for (const Waiter& waiter : core.queue(ChanDirection::kRecv)) {
      waiter.sleeper->tsan_token.Release();
    }
  }
  return core.DiscardWords() || was_pending;
}

bool ChanTimer::Stop() {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const SpinLockHolder holder(lock_);
  return StopLocked(scope.thread());
}

bool ChanTimer::Start(Nanos delay, Nanos period) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  const Nanos now = RuntimeNow();
  WakeList woken;
  bool was_running;
  {
    const SpinLockHolder holder(lock_);
    was_running = StopLocked(scope.thread());
    period_ = period;
    if (delay <= 0) {
      Fire(*this, now, now, woken);
    } else if (!StartTimer(scope.thread(), *this, DeadlineAfter(now, delay))) {
      Fatal("a Timer or Ticker needs a runtime, and none is alive; OnTimeout needs none");
    }
  }
  if (!woken.empty()) Wake(scope.thread(), woken);
  return was_running;
}

}  // namespace internal

Timer::Timer(AnyDuration delay) { Reset(delay); }

Ticker::Ticker(AnyDuration period) { Reset(period); }

bool Ticker::Reset(AnyDuration period) {
  if (period.nanos() <= 0) {
    internal::Fatal("a Ticker's period must be positive, not %" PRId64 " ns", period.nanos());
  }
  return timer_.get().Start(period.nanos(), period.nanos());
}

}  // namespace weft
