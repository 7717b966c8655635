// Recursion that exceeds any stack's limit.

#ifndef WEFT_SCHEDULER_WITH_STACK_H_
#define WEFT_SCHEDULER_WITH_STACK_H_

#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

#include "weft/scheduler/extension/current.h"
#include "weft/stack/segment.h"

namespace weft {
namespace internal {

// Adds a segment as the innermost stack of the calling goroutine or thread, for a scope.
class ScopedSegment : public LinkedSegment {
 public:
  explicit ScopedSegment(std::size_t bytes);
  ScopedSegment(const ScopedSegment&) = delete;
  ScopedSegment& operator=(const ScopedSegment&) = delete;
  ~ScopedSegment();
};

bool HasStackLeft(std::size_t bytes);

// It is not inlined, or the frame of `f` would be part of the frame that tests for space.
template <class F>
[[gnu::noinline]] std::invoke_result_t<F> CallInSeparateFrame(F& f) {
  return std::invoke(std::move(f));
}

template <class F>
[[gnu::noinline]] std::invoke_result_t<F> CallOnNewSegment(std::size_t bytes, F& f) {
  ScopedSegment segment(bytes);
  return RunOnSegment(segment, std::move(f));
}

}  // namespace internal

// Calls `f` with at least `bytes` of stack, up to 1 GiB. It uses a new segment if the current stack
// has less left. Either way it is an ordinary call, which may wait, throw and be preempted. It also
// works on a plain thread, with or without a runtime.
//
// Switching to a segment needs a few KiB, so request that much more than `f` uses before its next
// call to WithStack.
template <class F>
std::invoke_result_t<F> WithStack(std::size_t bytes, F f) {
  if (internal::HasStackLeft(bytes)) [[likely]] {
    return internal::CallInSeparateFrame(f);
  }
  return internal::CallOnNewSegment(bytes, f);
}

}  // namespace weft

#endif  // WEFT_SCHEDULER_WITH_STACK_H_
