// Timers that send the time on a channel. They need a runtime, and stop when it ends.
// Any goroutine or thread may call their methods, at any time; none of them waits.

#ifndef WEFT_SYNC_TIMER_H_
#define WEFT_SYNC_TIMER_H_

#include <memory>

#include "weft/base/fatal.h"
#include "weft/base/spin_lock.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/timer.h"
#include "weft/sync/chan.h"

namespace weft {
namespace internal {

// The state of a Timer or Ticker. It is on the heap, because the owner's stack may be packed when
// the timer fires.
class ChanTimer : private TimerEntry {
 public:
  ChanTimer() : TimerEntry(&Fire) {}
  ~ChanTimer() { Stop(); }

  const Chan<Time>& chan() const { return chan_; }

  // Both discard a pending or unreceived tick, and return whether there was one. Start then
  // schedules a tick after `delay`, which repeats every `period` unless that is zero.
  bool Start(Nanos delay, Nanos period);
  bool Stop();

 private:
  static Nanos Fire(TimerEntry& timer, Nanos expiry_time, Nanos now, WakeList& woken);
  bool StopLocked(ThreadState& thread);

  const Chan<Time> chan_{1};
  SpinLock lock_{LockRank::kTimerOwner};
  Nanos period_ = 0;  // Written under `lock_` while the timer is stopped.
};

// Owns a ChanTimer, and reports use after a move.
class OwnedTimer {
 public:
  ChanTimer& get() const {
    if (timer_ == nullptr) Fatal("use of a Timer or Ticker that has been moved from");
    return *timer_;
  }

 private:
  std::unique_ptr<ChanTimer> timer_ = std::make_unique<ChanTimer>();
};

}  // namespace internal

// Sends its expiry time once. Destroying it stops it. A moved-from Timer can only be destroyed or
// assigned to.
class Timer {
 public:
  // With a `delay` of zero or less, the value can be received at once.
  explicit Timer(AnyDuration delay);

  const Chan<Time>& chan() const { return timer_.get().chan(); }

  // After either of these, no value from an earlier setting can be received. They return true if
  // the timer was running: it had not been stopped, nor its value received.
  bool Stop() { return timer_.get().Stop(); }
  bool Reset(AnyDuration delay) { return timer_.get().Start(delay.nanos(), 0); }

 private:
  internal::OwnedTimer timer_;
};

// Like Timer, but sends once every `period`. Ticks keep to their schedule, and those that a slow
// receiver misses are dropped. A period of zero or less is a fatal error.
class Ticker {
 public:
  explicit Ticker(AnyDuration period);

  const Chan<Time>& chan() const { return timer_.get().chan(); }

  bool Stop() { return timer_.get().Stop(); }
  bool Reset(AnyDuration period);

 private:
  internal::OwnedTimer timer_;
};

}  // namespace weft

#endif  // WEFT_SYNC_TIMER_H_
