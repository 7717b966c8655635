// The context switch.

#ifndef WEFT_STACK_CONTEXT_H_
#define WEFT_STACK_CONTEXT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/base/interposed.h"
#include "weft/base/platform.h"
#include "weft/base/sanitizer.h"  // IWYU pragma: keep
#include "weft/stack/context_switch.h"
#include "weft/stack/stack.h"

namespace weft {

// The floating-point control state: the rounding mode, the exception masks, and flush-to-zero. It
// also has the status flags of the SSE unit on x86-64, and those of FPSR on aarch64.
struct FloatingPointState {
  // Returns the state of the calling thread.
  WEFT_ALWAYS_INLINE static FloatingPointState Read();

  // Makes this the state of the calling thread. That is cheap if nothing changes.
  WEFT_ALWAYS_INLINE void Install() const {
    if (Read() != *this) [[unlikely]] {
      InstallSlow();
    }
  }

  bool operator==(const FloatingPointState&) const = default;

  std::uint32_t control = 0;  // MXCSR, or FPCR.
  std::uint32_t extra = 0;    // The x87 control word, or FPSR.

 private:
  void InstallSlow() const;
};

namespace internal {

// A sanitizer's record of one flow of control. It is empty in builds without a sanitizer.
struct SanitizerState {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  void Prepare(const Stack& stack) { *this = {.bottom = stack.bottom(), .size = stack.size}; }

  void* fiber = nullptr;  // ThreadSanitizer's fiber, or AddressSanitizer's fake stack.
  const void* bottom = nullptr;
  std::size_t size = 0;
#else
  void Prepare(const Stack& /*stack*/) {}
#endif
};

// Tells the sanitizer about a switch. `from` is null if the caller will never resume.
void AnnounceSwitch(SanitizerState* from, SanitizerState& to);

}  // namespace internal

// The first instruction of every new context. It is the outermost frame of a backtrace.
extern "C" void weft_context_start();

// Where a suspended flow of control resumes. Its other registers are saved in its own frames.
struct ExecutionContext {
  using Entry = void (*)(ExecutionContext* self);

  // Makes the next switch to this context call `entry`, which must not return, on `stack`.
  WEFT_ALWAYS_INLINE void Prepare(const Stack& stack, Entry entry,
                                  FloatingPointState initial_state = FloatingPointState::Read()) {
    sanitizer.Prepare(stack);
    resume_address = reinterpret_cast<void*>(&weft_context_start);
    frame_pointer = reinterpret_cast<void*>(entry);
    floating_point = initial_state;
    stack_pointer.store(stack.top, std::memory_order_relaxed);
  }

  // True from when a switch has left this context's stack until a switch returns to it. A context
  // can therefore be passed to other threads before the switch, if they wait for this.
  bool suspended() const { return stack_pointer.load(std::memory_order_acquire) != nullptr; }

  std::atomic<std::byte*> stack_pointer{nullptr};
  void* resume_address = nullptr;
  void* frame_pointer = nullptr;
  FloatingPointState floating_point;
  [[no_unique_address]] internal::SanitizerState sanitizer;
};

// Saves the caller in `from` and resumes `to`, which must be suspended. Each context has its own
// FloatingPointState.
WEFT_ALWAYS_INLINE void SwitchContext(ExecutionContext& from, ExecutionContext& to) {
  if constexpr (internal::kSanitized) internal::AnnounceSwitch(&from.sanitizer, to.sanitizer);
  internal::weft_switch_registers(&from, &to);
}

// Saves the caller in `from` and calls `function` on another stack. If that returns, the suspended
// context that it returns is resumed. If that is `from`, the CPU predicts every return, so this is
// faster than two switches. It does not support sanitizers.
WEFT_ALWAYS_INLINE void CallOnStack(ExecutionContext& from, std::byte* stack_top,
                                    StackFunction function, void* argument,
                                    const FloatingPointState& initial_state) {
  internal::weft_call_on_stack(&from, stack_top, function, argument, &initial_state);
}

// SwitchContext for a caller that has ended, which lets a sanitizer free its record of it.
[[noreturn]] WEFT_ALWAYS_INLINE void ExitContext(ExecutionContext& from, ExecutionContext& to) {
  if constexpr (internal::kSanitized) internal::AnnounceSwitch(nullptr, to.sanitizer);
  internal::weft_switch_registers(&from, &to);
  std::unreachable();
}

WEFT_ALWAYS_INLINE FloatingPointState FloatingPointState::Read() {
#ifdef __x86_64__
  std::uint32_t mxcsr;
  std::uint16_t x87_control;
  asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mxcsr), "=m"(x87_control));
  return {mxcsr, x87_control};
#else
  std::uint64_t fpcr;
  std::uint64_t fpsr;
  asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(fpcr), "=r"(fpsr));
  return {static_cast<std::uint32_t>(fpcr), static_cast<std::uint32_t>(fpsr)};
#endif
}

}  // namespace weft

#endif  // WEFT_STACK_CONTEXT_H_
