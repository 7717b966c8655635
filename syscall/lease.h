// One thread's right to use a resource. Another thread can revoke it while the holder is in user
// code or blocked. The holder executes no read-modify-write and no fence.
//
// The holder uses the resource only in the runtime (see ThreadState), and calls Confirm on entry if
// any request flag is set. A revoker calls RequestRevoke, HeavyFence and TryRevoke, in that order.
// If the revoker finds the holder outside the runtime, the holder is guaranteed to see the request
// on its next entry. Both then race to clear the request: if the holder wins, it keeps the lease,
// and if the revoker wins, the holder sees kNoLease.
//
// Revokers must exclude each other from RequestRevoke through TryRevoke. Otherwise one could
// mistake a later request, which is not yet fenced, for its own.
#ifndef WEFT_SYSCALL_LEASE_H_
#define WEFT_SYSCALL_LEASE_H_

#include <cstdint>

#include "weft/base/thread_state.h"

namespace weft {

class Lease {
 public:
  // The lease is initially not held. Construct it on the holder's thread, or before that thread
  // starts.
  explicit Lease(ThreadState& holder) : holder_(holder) { Surrender(); }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  bool held() const { return !holder_.HasRequestFlags(ThreadState::kNoLease); }

  // The holder calls the following methods, inside the runtime.

  // Rejects a pending revocation. Returns false if the lease is not held.
  bool Confirm() {
    if (holder_.HasRequestFlags(ThreadState::kRevokeRequested)) {
      holder_.ClearRequestFlags(ThreadState::kRevokeRequested);
    }
    return held();
  }

  void Surrender() { holder_.SetRequestFlags(ThreadState::kNoLease); }

  // Sleeps until the lease is granted, and returns true. Returns false instead if `deadline`
  // passes, or if another thread sets one of the request flags in `unless` and calls Wake.
  bool WaitForGrant(std::uint32_t unless = 0, Nanos deadline = kNever) {
    for (;;) {
      // Acquire pairs with Grant.
      std::uint32_t flags = holder_.request_flags.load(std::memory_order_acquire);
      if ((flags & ThreadState::kNoLease) == 0) return true;
      if ((flags & unless) != 0) return false;
      if (deadline != kNever && MonotonicNow() >= deadline) return false;
      const std::uint32_t waiting_flags = flags | ThreadState::kWaitingForLease;
      if (holder_.request_flags.compare_exchange_strong(flags, waiting_flags,
                                                        std::memory_order_relaxed)) {
        internal::FutexWait(holder_.request_flags, waiting_flags, deadline);
      }
    }
  }

  // Other threads call the following methods.

  // Grants the lease to a thread that does not hold it, and publishes the caller's writes to that
  // thread. Returns whether the caller must call Wake, which it may defer until it has released its
  // locks.
  [[nodiscard]] bool Grant() {
    const std::uint32_t old_flags = holder_.request_flags.fetch_and(
        ~(ThreadState::kNoLease | ThreadState::kWaitingForLease | ThreadState::kRevokeRequested),
        std::memory_order_acq_rel);
    return (old_flags & ThreadState::kWaitingForLease) != 0;
  }

  void Wake() { internal::FutexWake(&holder_.request_flags); }

  void RequestRevoke() { holder_.SetRequestFlags(ThreadState::kRevokeRequested); }

  // If this returns true, the caller owns the resource and sees all of the holder's writes to it.
  [[nodiscard]] bool TryRevoke() {
    // Acquire pairs with ThreadState::LeaveRuntime.
    const bool in_user_code = !holder_.in_runtime.load(std::memory_order_acquire);
    std::uint32_t flags = holder_.request_flags.load(std::memory_order_relaxed);
    while ((flags & ThreadState::kRevokeRequested) != 0) {
      const bool revoke = in_user_code && (flags & ThreadState::kNoLease) == 0;
      const std::uint32_t new_flags =
          (flags & ~ThreadState::kRevokeRequested) | (revoke ? ThreadState::kNoLease : 0);
      if (holder_.request_flags.compare_exchange_strong(flags, new_flags,
                                                        std::memory_order_acq_rel)) {
        return revoke;
      }
    }
    return false;
  }

 private:
  ThreadState& holder_;
};

}  // namespace weft

#endif  // WEFT_SYSCALL_LEASE_H_
