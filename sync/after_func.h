#ifndef WEFT_SYNC_AFTER_FUNC_H_
#define WEFT_SYNC_AFTER_FUNC_H_

#include <type_traits>
#include <utility>

#include "weft/base/discard_result.h"
#include "weft/base/spin_lock.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/timer.h"
#include "weft/scheduler/go_options.h"
#include "weft/sync/internal/ref_ptr.h"

namespace weft {
namespace internal {

struct Goroutine;

// A timer's callback cannot allocate, so Schedule creates the goroutine that the callback will
// start. That goroutine holds a reference to this object.
class DelayedCall : private TimerEntry {
 public:
  explicit DelayedCall(const GoOptions* options);
  virtual ~DelayedCall();
  static void Destroy(DelayedCall* call) { delete call; }

  // Both return whether a call was pending.
  bool Schedule(Nanos expiry_time);
  bool Cancel();

  RefCount ref_count;

 private:
  struct OwnedOptions;

  virtual void Invoke() = 0;
  static Nanos Fire(TimerEntry& timer, Nanos expiry_time, Nanos now, WakeList& woken);
  bool ReplaceGoroutine(Goroutine* goroutine, Nanos expiry_time);

  const OwnedOptions* const options_;  // Null for the default options.
  SpinLock lock_{LockRank::kTimerOwner};
  // The callback owns this field while the timer is pending. Otherwise `lock_` guards it.
  Goroutine* pending_goroutine_ = nullptr;
};

template <class F>
class TypedDelayedCall final : public DelayedCall {
 public:
  static_assert(std::is_invocable_v<F&>, "AfterFunc's function takes no arguments");
  TypedDelayedCall(const GoOptions* options, F f) : DelayedCall(options), f_(std::move(f)) {}

 private:
  void Invoke() override { internal::InvokeAndDiscardResult(f_); }

  F f_;
};

}  // namespace internal

// A handle to a call that AfterFunc scheduled. It can be copied, and destroying it does not cancel
// the call.
class FuncTimer {
 public:
  // The handle refers to no call: Stop returns false, and Reset is a fatal error.
  FuncTimer() = default;

  // Returns true if this prevented the call. It does not wait for a call that has begun.
  bool Stop() const;
  // Schedules the call for `delay` from now. Returns true if that replaced a pending call.
  // Otherwise the function runs once more, possibly concurrently with its previous call.
  bool Reset(AnyDuration delay) const;

 private:
  template <class F>
  friend FuncTimer AfterFunc(AnyDuration delay, F f);
  template <class F>
  friend FuncTimer AfterFunc(const GoOptions& options, AnyDuration delay, F f);

  FuncTimer(internal::DelayedCall* call, AnyDuration delay);

  internal::RefPtr<internal::DelayedCall> call_;
};

// Runs `f` as a new goroutine once `delay` has passed. It never waits. It is a fatal error to call
// it with no runtime alive.
template <class F>
FuncTimer AfterFunc(AnyDuration delay, F f) {
  return {new internal::TypedDelayedCall<F>(nullptr, std::move(f)), delay};
}

template <class F>
FuncTimer AfterFunc(const GoOptions& options, AnyDuration delay, F f) {
  return {new internal::TypedDelayedCall<F>(&options, std::move(f)), delay};
}

}  // namespace weft

#endif  // WEFT_SYNC_AFTER_FUNC_H_
