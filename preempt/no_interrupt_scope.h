#ifndef WEFT_PREEMPT_NO_INTERRUPT_SCOPE_H_
#define WEFT_PREEMPT_NO_INTERRUPT_SCOPE_H_

#include <atomic>

#include "weft/base/thread_state.h"

namespace weft {

// While a NoInterruptScope exists, the calling thread's InterruptHandler is not called. A deferred
// interruption arrives within one kernel tick of running time after the outermost scope ends.
// Scopes nest, and cost one load and one store at each end.
class [[nodiscard]] NoInterruptScope {
 public:
  NoInterruptScope() { AddToDepth(1); }
  NoInterruptScope(const NoInterruptScope&) = delete;
  NoInterruptScope& operator=(const NoInterruptScope&) = delete;
  ~NoInterruptScope() { AddToDepth(-1); }

 private:
  // Only this thread writes the depth. The fences keep the compiler from moving code out of the
  // scope.
  static void AddToDepth(int delta) {
    auto& depth = CurrentThread().no_preempt_depth;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    depth.store(depth.load(std::memory_order_relaxed) + delta, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
};

}  // namespace weft

#endif  // WEFT_PREEMPT_NO_INTERRUPT_SCOPE_H_
