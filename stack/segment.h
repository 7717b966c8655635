// Running a call on another stack, so that recursion can exceed the limit of any one stack.
#ifndef WEFT_STACK_SEGMENT_H_
#define WEFT_STACK_SEGMENT_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/base/platform.h"
#include "weft/stack/stack.h"

namespace weft {

// Returns the approximate number of bytes below the caller's frame on `stack`, or 0 if the caller
// runs on another stack.
WEFT_ALWAYS_INLINE std::size_t StackLeft(const Stack& stack) {
  std::byte* stack_pointer;
#ifdef __x86_64__
  asm volatile("movq %%rsp, %0" : "=r"(stack_pointer));
#else
  asm volatile("mov %0, sp" : "=r"(stack_pointer));
#endif
  // In a function without a frame, the stack pointer may equal `stack.top`.
  return stack.Contains(stack_pointer - 1) ? stack_pointer - stack.bottom() : 0;
}

struct StackSegment {
  Stack stack;
  // During a call, the end of the live frames on the caller's stack, for scanners and dumps.
  std::byte* caller_stack_pointer = nullptr;
};

namespace internal {
void CallOnSegment(StackSegment& segment, void (*function)(void*), void* argument);
}  // namespace internal

// Calls `f` at the top of `segment.stack`, which must be unused and, if its allocator requires it,
// armed. It behaves as an ordinary call: the result, exceptions, backtraces and the frame pointer
// chain all cross to the caller's stack, and `f` may switch contexts and resume on any thread.
//
// The call costs a few nanoseconds. Take segments from a StackCache, or keep the last one for
// reuse, so that a loop at a segment boundary does not call the allocator in every iteration.
template <class F>
std::invoke_result_t<F> RunOnSegment(StackSegment& segment, F&& f) {
  using Result = std::invoke_result_t<F>;
  if constexpr (std::is_void_v<Result>) {
    auto call = [&] { std::invoke(std::forward<F>(f)); };
    internal::CallOnSegment(
        segment, [](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
  } else if constexpr (std::is_reference_v<Result>) {
    std::remove_reference_t<Result>* result = nullptr;
    RunOnSegment(segment, [&] {
      Result reference = std::invoke(std::forward<F>(f));
      result = std::addressof(reference);
    });
    return static_cast<Result>(*result);
  } else {
    std::optional<std::remove_cv_t<Result>> result;
    RunOnSegment(segment, [&] { result.emplace(std::invoke(std::forward<F>(f))); });
    return *std::move(result);
  }
}

}  // namespace weft

#endif  // WEFT_STACK_SEGMENT_H_
