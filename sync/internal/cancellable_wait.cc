#include "weft/sync/internal/cancellable_wait.h"

#include <algorithm>

#include "absl/base/thread_annotations.h"
#include "weft/base/arena.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/spin_lock.h"

namespace weft::internal {
namespace {

constexpr WaitOutcome kQueueOutcome = 0;
constexpr WaitOutcome kContextOutcome = 1;

// A wait with both a queue and a context needs a second waiter. A goroutine with a private stack
// takes it from this pool, because it cannot call malloc inside the runtime.
class WaiterPool {
 public:
  Waiter* Allocate() {
    {
      const SpinLockHolder holder(lock_);
      if (Waiter* waiter = free_list_.PopFront()) return waiter;
    }
    return arena_.New<Waiter>();
  }

  void Free(Waiter* waiter) {
    const SpinLockHolder holder(lock_);
    free_list_.PushFront(*waiter);
  }

 private:
  SpinLock lock_{LockRank::kPool};
  IntrusiveList<Waiter, &Waiter::node> free_list_ ABSL_GUARDED_BY(lock_);
  Arena arena_;
};

constinit WaiterPool waiter_pool;

}  // namespace

PendingSwitch ContestedWait::Begin(ThreadState& thread, const WaitOptions& options,
                                   WaitQueue* queue, BiasedGuard guard) {
  const bool needs_second_waiter = queue != nullptr && options.context != nullptr;
  const bool uses_stack_waiter = needs_second_waiter && !HasPrivateStack(thread);
  Sleeper& self = BeginWait(thread, options.reason,
                            uses_stack_waiter ? WaitRecords::kOnStack : options.records);
  self_ = &self;
  if (queue != nullptr) {
    Waiter& waiter = self.waiter;
    waiter.sleeper = &self;
    waiter.contested = true;
    waiter.index = kQueueOutcome;
    waiter.value = options.value;
    options.push_front ? queue->PushFront(waiter) : queue->PushBack(waiter);
    guard.Unlock();
    if (options.after_enqueue != nullptr) options.after_enqueue(thread, options.value);
  }
  parked_ = true;
  if (options.context == nullptr) return PrepareToParkUntil(thread, options.deadline);

  context_waiter_ = &self.waiter;
  if (needs_second_waiter) {
    context_waiter_ = uses_stack_waiter ? &stack_waiter_ : waiter_pool.Allocate();
  }
  if (!options.context->AddWaiter(thread, self, *context_waiter_, kContextOutcome) &&
      self.TrySetOutcome(kContextOutcome)) {
    CancelWait(self);
    parked_ = false;
    return {};
  }
  return PrepareToParkUntil(thread, std::min(options.deadline, options.context->deadline()));
}

WaitStatus ContestedWait::Finish(ThreadState& thread, const WaitOptions& options, WaitQueue* queue,
                                 WaitQueueLock* lock) {
  const WaitOutcome outcome = parked_ ? FinishTimedWait(thread, *self_) : kContextOutcome;
  if (options.context != nullptr) {
    if (outcome != kContextOutcome) options.context->RemoveWaiter(thread, *context_waiter_);
    if (context_waiter_ != &stack_waiter_ && context_waiter_ != &self_->waiter) {
      waiter_pool.Free(context_waiter_);
    }
  }
  if (outcome == kQueueOutcome) return WaitStatus::kClaimed;
  if (queue != nullptr) {
    const BiasedLockHolder holder(*lock, thread.bias);
    queue->Remove(self_->waiter);
  }
  const bool is_context_done =
      outcome == kContextOutcome ||
      (options.context != nullptr && options.context->deadline() <= options.deadline);
  return is_context_done ? WaitStatus::kContextDone : WaitStatus::kDeadlineExceeded;
}

WaitStatus WaitForContextOrDeadline(ContextState* context, WaitReason reason, Nanos deadline) {
  const WaitOptions options = {.reason = reason, .context = context, .deadline = deadline};
  RuntimeScope scope(CallKind::kMayWait);
  ContestedWait wait;
  scope.Switch(wait.Begin(scope.thread(), options, nullptr, {}));
  return wait.Finish(scope.thread(), options, nullptr, nullptr);
}

}  // namespace weft::internal
