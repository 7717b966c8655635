// The wait that locks, channels and descriptors share. The caller waits in one queue until a waker
// claims it, a context ends or a deadline passes. It works for goroutines and plain threads.
//
//   RuntimeScope scope(CallKind::kMayWait);
//   const BiasedGuard guard = lock_.Lock(scope.thread().bias);
//   if (... need not wait ...) { guard.Unlock(); return ...; }
//   const WaitResult result = WaitInQueue(scope, lock_, guard, queue_,
//                                         {.reason = ..., .context = GetContextState(context)});
//
// scheduler/extension/park.h describes the waker's side. Creating a Status may allocate, so ask the
// context for its status only after the scope has ended.

#ifndef WEFT_SYNC_INTERNAL_CANCELLABLE_WAIT_H_
#define WEFT_SYNC_INTERNAL_CANCELLABLE_WAIT_H_

#include <cstdint>

#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/context_state.h"

namespace weft::internal {

using WaitQueueLock = BiasedLock<LockRank::kWaitQueue>;

struct WaitOptions {
  WaitReason reason;
  ContextState* context = nullptr;  // From GetContextState. The caller keeps it alive.
  Nanos deadline = kNever;
  std::uint64_t value = 0;  // The initial Waiter::value, which the waker may read or replace.
  bool push_front = false;
  // This must be kOnStack if `value` points into the caller's stack.
  WaitRecords records = WaitRecords::kOffStack;
  // Called with `value` once the waiter is enqueued and no lock is held. It must not wait.
  void (*after_enqueue)(ThreadState& thread, std::uint64_t value) = nullptr;
};

enum class WaitStatus : std::uint8_t { kClaimed, kContextDone, kDeadlineExceeded };

struct WaitResult {
  bool claimed() const { return status == WaitStatus::kClaimed; }

  WaitStatus status;
  // If the waiter was claimed, these are its fields as the waker left them.
  std::uint8_t result;
  std::uint64_t value;
};

// The out-of-line code before and after the switch of a wait that has a context or a deadline.
class ContestedWait {
 public:
  // Returns the switch to make. If `queue` is not null, `guard` holds its lock and is unlocked.
  PendingSwitch Begin(ThreadState& thread, const WaitOptions& options, WaitQueue* queue,
                      BiasedGuard guard);
  WaitStatus Finish(ThreadState& thread, const WaitOptions& options, WaitQueue* queue,
                    WaitQueueLock* lock);

  const Waiter& waiter() const { return self_->waiter; }

 private:
  Sleeper* self_;
  Waiter* context_waiter_;
  bool parked_;
  Waiter stack_waiter_;
};

// Enqueues the caller's own waiter, unlocks `guard`, which holds `lock`, and waits. It returns
// inside the runtime, possibly on another thread, with no lock held and no waiter enqueued.
//
// Once the waiter is claimed, this never accesses `lock` or `queue` again, so their owner may have
// been destroyed. Otherwise it acquires `lock` once more to remove the waiter. Until then wakers
// may see the waiter, but fail to claim it.
WEFT_ALWAYS_INLINE WaitResult WaitInQueue(RuntimeScope& scope, WaitQueueLock& lock,
                                          BiasedGuard guard, WaitQueue& queue,
                                          const WaitOptions& options) {
  if (options.context != nullptr || options.deadline != kNever) {
    ContestedWait wait;
    scope.Switch(wait.Begin(scope.thread(), options, &queue, guard));
    const WaitStatus status = wait.Finish(scope.thread(), options, &queue, &lock);
    return {.status = status, .result = wait.waiter().result, .value = wait.waiter().value};
  }
  Sleeper& self = BeginWait(scope.thread(), options.reason, options.records);
  Waiter& waiter = self.waiter;
  waiter.sleeper = &self;
  waiter.contested = false;
  waiter.value = options.value;
  options.push_front ? queue.PushFront(waiter) : queue.PushBack(waiter);
  guard.Unlock();
  if (options.after_enqueue != nullptr) options.after_enqueue(scope.thread(), options.value);
  Park(scope);
  return {.status = WaitStatus::kClaimed, .result = waiter.result, .value = waiter.value};
}

// Waits without a queue. Call it outside the runtime. It never returns if `context` is null and
// `deadline` is kNever.
WaitStatus WaitForContextOrDeadline(ContextState* context, WaitReason reason, Nanos deadline);

// The object that `guard` protects may be destroyed as soon as it is unlocked.
inline void UnlockAndWake(ThreadState& thread, BiasedGuard guard, WakeList& woken) {
  guard.Unlock();
  if (!woken.empty()) Wake(thread, woken);
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_CANCELLABLE_WAIT_H_
