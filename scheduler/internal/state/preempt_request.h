#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PREEMPT_REQUEST_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PREEMPT_REQUEST_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/base/thread_state.h"

namespace weft::internal {

// Why a goroutine loses its processor, which decides when it gets another.
enum class PreemptReason : std::uint8_t {
  kBlocked,           // It asks for one when it next enters the runtime.
  kSliceExpired,      // It waits in the global queue, as class kBatch.
  kWakeupPreemption,  // It resumes first when the processor returns to its level.
};

// Asks the goroutine on one processor to yield at its next runtime call or interruption. Any thread
// may use it.
class PreemptRequest {
 public:
  // `thread` holds the processor. The request lapses once the processor's switch count differs from
  // `switch_count`.
  void Send(ThreadState& thread, std::uint64_t switch_count, PreemptReason reason) {
    switch_count_.store(switch_count, std::memory_order_relaxed);
    reason_.store(reason, std::memory_order_relaxed);
    thread.SetRequestFlags(ThreadState::kPreempt);
  }

  // Consumes the request, if `thread` has one and allows preemption. Returns its reason unless it
  // has lapsed.
  std::optional<PreemptReason> Receive(ThreadState& thread, std::uint64_t switch_count) const {
    if (!thread.HasRequestFlags(ThreadState::kPreempt) || !thread.IsPreemptible()) {
      return std::nullopt;
    }
    thread.ClearRequestFlags(ThreadState::kPreempt);
    if (switch_count_.load(std::memory_order_relaxed) != switch_count) return std::nullopt;
    return reason_.load(std::memory_order_relaxed);
  }

 private:
  Atomic<std::uint64_t> switch_count_{0};
  Atomic<PreemptReason> reason_{PreemptReason::kSliceExpired};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PREEMPT_REQUEST_H_
