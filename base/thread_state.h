// Per-thread state that the scheduler and the packages below it share.
//
// A thread is either in user code or "in the runtime". In the runtime it is never interrupted or
// stopped, and its lease is never revoked. It must then acquire no lock that user code can hold,
// which excludes malloc, glog, and users' constructors and destructors.
//
// Another thread makes a request by setting a bit in the thread's request flags. The thread reads
// the flags each time it enters the runtime:
//
//   thread                        requester
//   in_runtime = true             request_flags |= request
//   LightFence                    HeavyFence
//   read request_flags            read in_runtime
//
// At least one side sees the other's write. If the requester reads false, the thread is therefore
// in user code, and sees the request before it accesses any runtime state.
#ifndef WEFT_BASE_THREAD_STATE_H_
#define WEFT_BASE_THREAD_STATE_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"

namespace weft {
namespace internal {
class BiasOwner;
}

struct ThreadState {
  // The bits of `request_flags`. Each comment describes the thread.
  static constexpr std::uint32_t kPreempt = 1U << 0;          // Its time slice has expired.
  static constexpr std::uint32_t kRevokeRequested = 1U << 1;  // Its lease is being revoked.
  static constexpr std::uint32_t kNoLease = 1U << 2;          // It holds no lease.
  static constexpr std::uint32_t kWaitingForLease = 1U << 3;  // It is in Lease::WaitForGrant.
  static constexpr std::uint32_t kStop = 1U << 4;             // A world stop is waiting for it.
  // This bit and higher ones belong to the scheduler that sets `worker`.
  static constexpr std::uint32_t kFirstUserBit = 1U << 8;

  // Marks the thread as in the runtime, and returns the request flags that it must handle first.
  WEFT_ALWAYS_INLINE std::uint32_t EnterRuntime() {
    MarkInRuntime();
    internal::LightFence();
    // Acquire pairs with SetRequestFlags and ClearRequestFlags.
    return request_flags.load(std::memory_order_acquire);
  }

  // EnterRuntime with one branch instead of two. If it returns false, the thread is in the runtime
  // but must call FinishEntry, which returns the request flags.
  WEFT_ALWAYS_INLINE bool TryEnterRuntime() {
    MarkInRuntime();
    internal::CompilerFence();
    return (request_flags.load(std::memory_order_acquire) | may_need_fence) == 0;
  }
  std::uint32_t FinishEntry() {
    may_need_fence = internal::IsLightFenceFree() ? 0 : 1;
    return EnterRuntime();
  }

  WEFT_ALWAYS_INLINE void MarkInRuntime() {
    if (internal::kThreadSanitizer && !in_runtime.load(std::memory_order_relaxed)) {
      internal::TsanIgnoreAccessesBegin();
    }
    in_runtime.store(true, std::memory_order_relaxed);
  }

  WEFT_ALWAYS_INLINE void LeaveRuntime() {
    in_runtime.store(false, std::memory_order_release);  // Pairs with a revoker's load.
    internal::CompilerFence();
    internal::TsanIgnoreAccessesEnd();
  }

  void SetRequestFlags(std::uint32_t bits) {
    request_flags.fetch_or(bits, std::memory_order_acq_rel);
  }
  void ClearRequestFlags(std::uint32_t bits) {
    request_flags.fetch_and(~bits, std::memory_order_acq_rel);
  }
  bool HasRequestFlags(std::uint32_t bits) const {
    return (request_flags.load(std::memory_order_acquire) & bits) != 0;
  }

  bool IsPreemptible() const { return no_preempt_depth.load(std::memory_order_relaxed) == 0; }

  // Only the thread writes these fields. Any thread may read them.
  internal::Atomic<bool> in_runtime{false};
  internal::Atomic<bool> exiting{false};  // Whether the thread has called exit.
  internal::Atomic<std::uint32_t> no_preempt_depth{0};
  // Any thread may change this field, with a read-modify-write.
  internal::Atomic<std::uint32_t> request_flags{0};

  // Only the thread accesses these counts. While either is positive, the code that runs on this
  // thread must not migrate to another.
  std::uint32_t lock_count = 0;  // The number of pthread locks held.
  std::uint32_t pin_count = 0;   // The number of active pinning scopes.

  // Only the thread accesses it. See syscall/thread_owned_state.h.
  std::uint32_t modified_state = 0;

  // Only the thread accesses it. It is 0 once the thread has seen that LightFence is free.
  std::uint32_t may_need_fence = 1;

  // The scheduler's record of this thread, or null on a plain thread.
  void* worker = nullptr;
  // The identity with which the thread acquires BiasedLocks, or null. It moves with the lease.
  internal::BiasOwner* bias = nullptr;
};

extern "C" {
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState weft_thread_state;
}

// Returns the calling thread's state. Compilers assume that a function never changes threads, and
// reuse a thread-local's address across a context switch, so volatile assembly computes the
// address.
WEFT_ALWAYS_INLINE ThreadState& CurrentThread() {
  ThreadState* state;
#ifdef __x86_64__
  asm volatile(
      "movq %%fs:0, %0\n\t"
      "addq weft_thread_state@gottpoff(%%rip), %0"
      : "=r"(state)
      :
      : "cc");
#else
  void* offset;
  asm volatile(
      "adrp %1, :gottprel:weft_thread_state\n\t"
      "ldr %1, [%1, #:gottprel_lo12:weft_thread_state]\n\t"
      "mrs %0, tpidr_el0\n\t"
      "add %0, %0, %1"
      : "=r"(state), "=r"(offset));
#endif
  return *state;
}

}  // namespace weft

#endif  // WEFT_BASE_THREAD_STATE_H_
