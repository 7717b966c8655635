#include "weft/sync/after_func.h"

#include <string>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/spawn.h"

namespace weft {
namespace internal {

struct DelayedCall::OwnedOptions {
  explicit OwnedOptions(const GoOptions& original) : name(original.name), options(original) {
    options.name = name;
  }

  std::string name;
  GoOptions options;
};

DelayedCall::DelayedCall(const GoOptions* options)
    : TimerEntry(&Fire), options_(options == nullptr ? nullptr : new OwnedOptions(*options)) {}

DelayedCall::~DelayedCall() {
  // The goroutine that Fire started may run this destructor while the timer heap still uses the
  // entry.
  if (heap.load(std::memory_order_acquire) != nullptr) {
    const RuntimeScope scope(CallKind::kKeepsThread);
    StopTimer(scope.thread(), *this);
  }
  delete options_;
}

bool DelayedCall::Schedule(Nanos expiry_time) {
  ref_count.Increment();
  auto run = [this] { RefPtr<DelayedCall>::Adopt(this)->Invoke(); };
  Goroutine& goroutine = CreateGoroutine(run);
  if (options_ != nullptr) ApplyOptions(goroutine, options_->options);
  return ReplaceGoroutine(&goroutine, expiry_time);
}

bool DelayedCall::Cancel() { return ReplaceGoroutine(nullptr, kNever); }

bool DelayedCall::ReplaceGoroutine(Goroutine* goroutine, Nanos expiry_time) {
  Goroutine* previous_goroutine;
  bool was_pending;
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    const SpinLockHolder holder(lock_);
    was_pending = StopTimer(scope.thread(), *this);
    previous_goroutine = std::exchange(pending_goroutine_, goroutine);
    if (goroutine != nullptr && !StartTimer(scope.thread(), *this, expiry_time)) {
      Fatal("AfterFunc needs a runtime, and none is alive");
    }
  }
  if (previous_goroutine != nullptr) {
    // If the timer was not pending, its runtime has ended and has abandoned the goroutine.
    if (was_pending) DiscardGoroutine(*previous_goroutine);
    ref_count.Decrement();  // It is never the last reference, because the caller holds one.
  }
  return was_pending;
}

Nanos DelayedCall::Fire(TimerEntry& timer, Nanos /*expiry_time*/, Nanos /*now*/, WakeList& woken) {
  woken.PushBack(*std::exchange(static_cast<DelayedCall&>(timer).pending_goroutine_, nullptr));
  return kNever;
}

}  // namespace internal

FuncTimer::FuncTimer(internal::DelayedCall* call, AnyDuration delay)
    : call_(internal::RefPtr<internal::DelayedCall>::Adopt(call)) {
  Reset(delay);
}

bool FuncTimer::Stop() const { return call_.get() != nullptr && call_->Cancel(); }

bool FuncTimer::Reset(AnyDuration delay) const {
  if (call_.get() == nullptr) internal::Fatal("Reset of a FuncTimer that AfterFunc did not create");
  return call_->Schedule(DeadlineAfter(internal::RuntimeNow(), delay.nanos()));
}

}  // namespace weft
