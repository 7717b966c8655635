// The atomics, fences and futex calls that weft's concurrent protocols use. //verify has a model of
// this header, so it can check any protocol that shares memory only through it.
#ifndef WEFT_BASE_ATOMIC_H_
#define WEFT_BASE_ATOMIC_H_

#include <atomic>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/base/fault_injection.h"
#include "weft/base/platform.h"

namespace weft {

// The heavy side of the asymmetric fence that is described below. It makes every running thread of
// the process execute a full fence.
void HeavyFence();

// Reduces LightFence to a compiler barrier, if the kernel allows membarrier(2). Any thread may call
// this, at any time.
void EnableAsymmetricFence();

}  // namespace weft

namespace weft::internal {

template <class T>
#ifdef WEFT_HOSTILE
using Atomic = HostileAtomic<T>;
#else
using Atomic = std::atomic<T>;
#endif

// Orders earlier stores before later loads.
inline void FullFence() {
#ifdef __x86_64__
  // For std::atomic_thread_fence, Clang emits mfence, which is several times slower.
  asm volatile("lock orl $0, (%%rsp)" ::: "memory", "cc");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

// The light side of the asymmetric fence. A LightFence on one thread and a HeavyFence on another
// act as a FullFence on both. The light side needs no fence instruction, because the heavy side
// makes the kernel interrupt every running thread of the process. If membarrier(2) is denied, both
// sides are full fences.
inline void LightFence();

// Equivalent to LightFence if the caller knows that IsLightFenceFree() is true.
inline void CompilerFence() { std::atomic_signal_fence(std::memory_order_seq_cst); }
inline bool IsLightFenceFree();

// Blocks while `word` equals `expected`, until `deadline` at the latest. It may return spuriously.
// It preserves errno and is async-signal-safe.
void FutexWait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Nanos deadline = kNever);
// Wakes all threads that wait on `word`. Only the address is used, so `word` may already be
// destroyed.
void FutexWake(const Atomic<std::uint32_t>* word);

// Waits for another thread to execute a few instructions. Successive calls to Pause spin, then
// yield the CPU, then sleep.
class Backoff {
 public:
  void Pause();

 private:
  int round_count_ = 0;
};

// Tells the CPU that the caller is in a spin loop. Call it once in each iteration.
inline void CpuRelax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb" ::: "memory");
#endif
}

// EnableAsymmetricFence is the only writer.
extern constinit std::atomic<bool> membarrier_enabled;

inline bool IsLightFenceFree() { return membarrier_enabled.load(std::memory_order_relaxed); }

WEFT_ALWAYS_INLINE void LightFence() {
  if (!IsLightFenceFree()) [[unlikely]] {
    FullFence();
  }
  CompilerFence();
}

}  // namespace weft::internal

#endif  // WEFT_BASE_ATOMIC_H_
