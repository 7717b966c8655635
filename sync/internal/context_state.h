// The cancellation state of a Context: when it ends, and why.
//
// Most contexts are created, checked a few times and cancelled without any wait. A new context
// therefore only points to its parent. It does not acquire the parent's lock or start a timer.
//
// Whether a context is done is computed on demand. IsDone reads the ancestors and the clock, and
// publishes the first positive result with a compare-and-swap, after which it cannot change. Cancel
// records its time, so that a descendant can later tell whether its own deadline came first.
//
// Only sleepers need a notification. A sleeper uses the deadline as the timeout of its own wait. So
// that Cancel can find it, it links the context and each ancestor into its parent's `children_`:
//
//   sleeper                                  Cancel, of the context or of an ancestor
//   link each to its parent, under locks     lock; set the DoneRecord; claim the waiters; unlock
//   lock; enqueue unless done; unlock        unlink each child, and do the same to it
//
// If a link is made too late for Cancel to follow it, the parent's lock makes the parent's
// DoneRecord visible to the sleeper. Two locks are held only in the order child, then parent.

#ifndef WEFT_SYNC_INTERNAL_CONTEXT_STATE_H_
#define WEFT_SYNC_INTERNAL_CONTEXT_STATE_H_

#include <cstdint>
#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/extension/park.h"
#include "weft/sync/internal/ref_ptr.h"

namespace weft::internal {

class ContextState {
 public:
  // Call it outside the runtime. `parent_state` may be null. Call Close before dropping the initial
  // reference.
  ContextState(RefPtr<ContextState> parent_state, Nanos deadline);
  ~ContextState();
  static void Destroy(ContextState* state) { DestroyChain(state); }

  // These take no lock, so they may be called inside or outside the runtime.
  Nanos deadline() const { return deadline_; }
  bool IsDone() { return done_record() != nullptr || DetectDone(); }

  // Call these inside the runtime with no lock held. AddWaiter enqueues `waiter` for Cancel to
  // claim. If the context is done, it enqueues nothing and returns false. The sleeper must apply
  // the deadline itself.
  bool AddWaiter(ThreadState& thread, Sleeper& sleeper, Waiter& waiter, WaitOutcome index);
  void RemoveWaiter(ThreadState& thread, Waiter& waiter);

  // Call these outside the runtime. The first two require that IsDone has returned true.
  absl::Status status() const;
  absl::Status cause() const;
  std::stop_token stop_token();
  void Cancel(absl::Status cause);
  // Cancels the context, unless no other reference exists that could observe it.
  void Close();

  RefCount ref_count;
  RefPtr<ContextState> parent;  // Constant until destruction.

 private:
  // The maximum number of ancestors that IsDone reads. A deeper context links to its parent at
  // construction, so that Cancel reaches it.
  static constexpr std::uint32_t kMaxAncestorSearchDepth = 32;

  // When and why a context ended.
  struct DoneRecord {
    Nanos time;
    const absl::Status* cause;  // Null if Cancel was given none.
  };
  struct StopState;

  static constexpr DoneRecord kDeadlineExceededRecord = {.time = kNever, .cause = nullptr};

  const DoneRecord* done_record() const { return done_record_.load(std::memory_order_acquire); }
  // These return whether the context is done. DetectDone also reads the clock.
  bool DetectDone();
  bool InheritDoneRecord();
  void TrySetDoneRecord(const DoneRecord* done_record);

  void LinkToAncestors(ThreadState& thread);
  bool LinkToParent(ThreadState& thread);
  void CancelDescendants(std::vector<std::stop_source>& sources);
  StopState* CreateStopState();

  const Nanos deadline_;       // No later than the parent's.
  const std::uint32_t depth_;  // The number of ancestors, up to kMaxAncestorSearchDepth.
  // Whether this context and all its ancestors have been linked. The release store pairs with the
  // acquire load in LinkToAncestors.
  Atomic<bool> is_chain_linked_{false};
  // Null until it is set, once, to &kDeadlineExceededRecord or to the `own_done_record_` of this
  // context or an ancestor.
  Atomic<const DoneRecord*> done_record_{nullptr};
  Atomic<StopState*> stop_state_{nullptr};  // Set once, under `lock_`.

  IntrusiveListNode<ContextState> sibling_node_{};  // The parent's `lock_` guards it.

  BiasedLock<LockRank::kContext> lock_;
  // `lock_` guards these fields. The first two are constant once `done_record_` is set.
  DoneRecord own_done_record_{};
  absl::Status cause_;
  WaitQueue waiters_;
  IntrusiveList<ContextState, &ContextState::sibling_node_> children_;
  bool is_linked_ = false;  // Whether this context may be in its parent's `children_`.
};

}  // namespace weft::internal

#endif  // WEFT_SYNC_INTERNAL_CONTEXT_STATE_H_
