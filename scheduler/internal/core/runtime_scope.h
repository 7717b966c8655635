// Entering and leaving the runtime. ThreadState says what a thread may do inside it.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_RUNTIME_SCOPE_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_RUNTIME_SCOPE_H_

#include <atomic>

#include "weft/base/fatal.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/context.h"

namespace weft::internal {

// A goroutine changes threads only inside a call that may wait.
enum class CallKind : bool { kKeepsThread, kMayWait };

// A context switch that has been decided and not yet made. If `to` is null, none is needed, or a
// slow path has already made it and has been resumed.
struct [[nodiscard]] PendingSwitch {
  ExecutionContext* from = nullptr;
  ExecutionContext* to = nullptr;
};

// Serves the calling thread's request flags: parks for a world stop, yields at the end of a time
// slice, or reacquires a processor. Call it after ThreadState::TryEnterRuntime has returned false.
[[gnu::cold]] void ServeRequests(CallKind call);

// Puts the calling goroutine or plain thread inside the runtime, where a goroutine has a processor.
// These scopes do not nest.
class RuntimeScope {
 public:
  [[gnu::always_inline]] explicit RuntimeScope(CallKind call) : thread_(&CurrentThread()) {
    WEFT_DCHECK(!thread_->in_runtime.load(std::memory_order_relaxed));
    if (!thread_->TryEnterRuntime()) [[unlikely]] {
      ServeRequests(call);
      thread_ = &CurrentThread();
    }
  }
  RuntimeScope(const RuntimeScope&) = delete;
  RuntimeScope& operator=(const RuntimeScope&) = delete;
  [[gnu::always_inline]] ~RuntimeScope() { thread_->LeaveRuntime(); }

  // The reference is valid until the next Switch.
  ThreadState& thread() const { return *thread_; }

  // The switch is decided out of line and made here, inlined into the user's function. No return is
  // then pending for the CPU to mispredict when another goroutine continues.
  WEFT_ALWAYS_INLINE void Switch(PendingSwitch pending) {
    if (pending.to != nullptr) SwitchContext(*pending.from, *pending.to);
    thread_ = &CurrentThread();
    if constexpr (kThreadSanitizer) {
      if (const Goroutine* self = CurrentGoroutine()) self->tsan_token.Acquire();
    }
  }

 private:
  ThreadState* thread_;
};

// Puts the calling thread inside the runtime without serving its requests, so that no signal parks
// it. The caller may have no processor, and must not switch. These scopes nest, and are
// async-signal-safe.
class RawRuntimeScope {
 public:
  [[gnu::always_inline]] RawRuntimeScope() { thread_.EnterRuntime(); }
  RawRuntimeScope(const RawRuntimeScope&) = delete;
  RawRuntimeScope& operator=(const RawRuntimeScope&) = delete;
  [[gnu::always_inline]] ~RawRuntimeScope() {
    if (!was_in_runtime_) thread_.LeaveRuntime();
  }

  ThreadState& thread() const { return thread_; }

 private:
  ScopedTsanIgnoreSync tsan_ignore_sync_;
  ThreadState& thread_ = CurrentThread();
  const bool was_in_runtime_ = thread_.in_runtime.load(std::memory_order_relaxed);
};

// Serves any requests, for a fast path that does not otherwise enter the runtime.
WEFT_ALWAYS_INLINE void PollRequests(CallKind call) {
  if (CurrentThread().request_flags.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    const RuntimeScope scope(call);
  }
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_RUNTIME_SCOPE_H_
