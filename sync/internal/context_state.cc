#include "weft/sync/internal/context_state.h"

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "absl/base/no_destructor.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/preemption.h"
#include "weft/sync/after_func.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {
namespace {

// A std::stop_callback's destructor waits for a running callback only if the callback is on another
// thread. The pin keeps other goroutines off this thread while the callbacks run.
void RequestStop(std::stop_source& source) {
  const ThreadPin pin;
  const ScopedTsanIgnoreAccesses tsan_ignore;
  source.request_stop();
}

}  // namespace

// The state behind stop_token(), which its first call creates.
struct ContextState::StopState {
  // Stop callbacks are user code and may wait, so Cancel requests the stops after it has woken all
  // waiters.
  void StopTimerAndAppendSource(std::vector<std::stop_source>& sources) const {
    timer.Stop();
    sources.push_back(source);
  }

  std::stop_source source;
  FuncTimer timer;  // Requests the stop at the deadline.
};

ContextState::ContextState(RefPtr<ContextState> parent_state, Nanos deadline)
    : parent(std::move(parent_state)),
      deadline_(parent.get() == nullptr ? deadline : std::min(deadline, parent->deadline_)),
      depth_(parent.get() == nullptr ? 0 : std::min(parent->depth_ + 1, kMaxAncestorSearchDepth)) {
  if (depth_ < kMaxAncestorSearchDepth) [[likely]] {
    PollRequests(CallKind::kKeepsThread);
    return;
  }
  const RuntimeScope scope(CallKind::kKeepsThread);
  LinkToAncestors(scope.thread());
  InheritDoneRecord();
}

ContextState::~ContextState() { delete stop_state_.load(std::memory_order_relaxed); }

void ContextState::TrySetDoneRecord(const DoneRecord* done_record) {
  if (done_record->time >= deadline_) done_record = &kDeadlineExceededRecord;
  const DoneRecord* expected = nullptr;
  // This pairs with the acquire load in done_record(), whose caller may then read the cause.
  done_record_.compare_exchange_strong(expected, done_record, std::memory_order_acq_rel);
}

bool ContextState::InheritDoneRecord() {
  const ContextState* ancestor = this;
  for (std::uint32_t remaining = depth_; remaining != 0; --remaining) {
    ancestor = ancestor->parent.get();
    if (const DoneRecord* done_record = ancestor->done_record()) {
      TrySetDoneRecord(done_record);
      return true;
    }
  }
  return false;
}

bool ContextState::DetectDone() {
  if (InheritDoneRecord()) return true;
  if (deadline_ == kNever || RuntimeNow() < deadline_) return false;
  TrySetDoneRecord(&kDeadlineExceededRecord);
  return true;
}

absl::Status ContextState::status() const {
  // Creating a status with a message allocates; copying one does not.
  static const absl::NoDestructor<absl::Status> kCancelled(
      absl::CancelledError("context cancelled"));
  static const absl::NoDestructor<absl::Status> kDeadlineExceeded(
      absl::DeadlineExceededError("context deadline exceeded"));
  return done_record() == &kDeadlineExceededRecord ? *kDeadlineExceeded : *kCancelled;
}

absl::Status ContextState::cause() const {
  return done_record()->cause == nullptr ? status() : *done_record()->cause;
}

// Returns false if the context is done, in which case it may have been unlinked permanently.
bool ContextState::LinkToParent(ThreadState& thread) {
  const BiasedLockHolder holder(lock_, thread.bias);
  if (done_record() != nullptr) return false;
  if (std::exchange(is_linked_, true)) return true;
  const BiasedGuard parent_guard = parent->lock_.LockNested(thread.bias);
  parent->children_.PushFront(*this);
  parent_guard.Unlock();
  return true;
}

void ContextState::LinkToAncestors(ThreadState& thread) {
  for (ContextState* node = this;
       node->depth_ != 0 && !node->is_chain_linked_.load(std::memory_order_acquire);
       node = node->parent.get()) {
    if (!node->LinkToParent(thread)) break;
  }
  if (!is_chain_linked_.load(std::memory_order_relaxed)) {
    is_chain_linked_.store(true, std::memory_order_release);
  }
}

bool ContextState::AddWaiter(ThreadState& thread, Sleeper& sleeper, Waiter& waiter,
                             WaitOutcome index) {
  LinkToAncestors(thread);
  const BiasedLockHolder holder(lock_, thread.bias);
  waiter.node = {};
  if (done_record() != nullptr || InheritDoneRecord()) return false;
  internal::EnqueueWaiter(waiters_, sleeper, waiter, index);
  return true;
}

void ContextState::RemoveWaiter(ThreadState& thread, Waiter& waiter) {
  const BiasedLockHolder holder(lock_, thread.bias);
  waiters_.Remove(waiter);
}

void ContextState::Cancel(absl::Status cause) {
  bool has_children;
  const StopState* stop_state;
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    ThreadState& thread = scope.thread();
    const Nanos now = done_record() == nullptr ? RuntimeNow() : 0;
    WakeList woken;
    const BiasedGuard guard = lock_.Lock(thread.bias);
    if (done_record() == nullptr && !InheritDoneRecord()) {
      own_done_record_.time = now;
      swap(cause_, cause);
      if (!cause_.ok()) own_done_record_.cause = &cause_;
      TrySetDoneRecord(&own_done_record_);
    }
    waiters_.ClaimAll(0, woken);
    if (std::exchange(is_linked_, false)) {
      const BiasedGuard parent_guard = parent->lock_.LockNested(thread.bias);
      parent->children_.Remove(*this);
      parent_guard.Unlock();
    }
    has_children = !children_.empty();
    stop_state = stop_state_.load(std::memory_order_relaxed);
    // A goroutine that is woken, or that sees the context done, may drop the caller's reference.
    if (has_children || stop_state != nullptr) ref_count.Increment();
    UnlockAndWake(thread, guard, woken);
  }
  if (!has_children && stop_state == nullptr) return;
  const auto self = RefPtr<ContextState>::Adopt(this);
  std::vector<std::stop_source> sources;
  if (stop_state != nullptr) stop_state->StopTimerAndAppendSource(sources);
  CancelDescendants(sources);
  for (std::stop_source& source : sources) RequestStop(source);
}

// Traverses the descendants depth-first. It follows the parent pointers back up, so it needs no
// stack.
void ContextState::CancelDescendants(std::vector<std::stop_source>& sources) {
  auto node = RefPtr<ContextState>::Share(this);
  for (;;) {
    ContextState* child;
    {
      const RuntimeScope scope(CallKind::kKeepsThread);
      ThreadState& thread = scope.thread();
      const BiasedGuard guard = node->lock_.Lock(thread.bias);
      child = node->children_.PopFront();
      // The child is alive, because its CancelScope holds a reference until it is unlinked.
      if (child != nullptr) child->ref_count.Increment();
      guard.Unlock();
      if (child != nullptr) {
        WakeList woken;
        const BiasedGuard child_guard = child->lock_.Lock(thread.bias);
        child->TrySetDoneRecord(node->done_record());
        child->waiters_.ClaimAll(0, woken);
        UnlockAndWake(thread, child_guard, woken);
      }
    }
    if (child != nullptr) {
      node = RefPtr<ContextState>::Adopt(child);
      // The acquire load pairs with CreateStopState.
      if (auto* stop_state = child->stop_state_.load(std::memory_order_acquire)) {
        stop_state->StopTimerAndAppendSource(sources);
      }
    } else if (node.get() != this) {
      node = node->parent;
    } else {
      return;
    }
  }
}

void ContextState::Close() {
  // If the context is done, the Cancel that ended it may still hold `lock_`. Calling Cancel again
  // waits for the unlock.
  if (!ref_count.IsOne() || done_record() != nullptr || is_linked_ ||
      stop_state_.load(std::memory_order_relaxed) != nullptr) {
    Cancel(absl::OkStatus());
  }
}

ContextState::StopState* ContextState::CreateStopState() {
  auto created = std::make_unique<StopState>();
  if (deadline_ != kNever && !IsDone()) {
    if (CurrentGoroutine() != nullptr) {
      created->timer = AfterFunc(Duration(deadline_ - RuntimeNow()),
                                 [source = created->source]() mutable { RequestStop(source); });
    } else {
      // A plain thread may have no runtime, so a helper thread runs the callbacks at the deadline.
      std::thread([self = RefPtr<ContextState>::Share(this), source = created->source]() mutable {
        WaitForContextOrDeadline(self.get(), WaitReason::kChanReceive, kNever);
        // Before the deadline, only Cancel ends the wait, and it requests the stop itself.
        if (RuntimeNow() >= self->deadline_) RequestStop(source);
      }).detach();
    }
  }
  StopState* existing = nullptr;
  {
    const RuntimeScope scope(CallKind::kKeepsThread);
    LinkToAncestors(scope.thread());
    const BiasedLockHolder holder(lock_, scope.thread().bias);
    stop_state_.compare_exchange_strong(existing, created.get(), std::memory_order_acq_rel);
  }
  if (existing != nullptr) {
    created->timer.Stop();
    return existing;
  }
  return created.release();
}

std::stop_token ContextState::stop_token() {
  // The acquire load pairs with CreateStopState.
  StopState* stop_state = stop_state_.load(std::memory_order_acquire);
  if (stop_state == nullptr) stop_state = CreateStopState();
  if (IsDone()) {
    stop_state->timer.Stop();
    RequestStop(stop_state->source);
  }
  return stop_state->source.get_token();
}

}  // namespace weft::internal
