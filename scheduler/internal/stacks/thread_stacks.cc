#include "weft/scheduler/internal/stacks/thread_stacks.h"

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/scheduler/internal/stacks/fault_report.h"
#include "weft/scheduler/internal/stacks/thread_segment.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/stack/allocator.h"
#include "weft/stack/sanitizer.h"
#include "weft/stack/stack.h"
#include "weft/stack/usage.h"

namespace weft::internal {

[[gnu::tls_model("initial-exec")]] constinit thread_local const LinkedSegment* thread_segment =
    nullptr;

namespace {

// The scavenger does not trim a thread's cached segment. This is what a thread's own stack may
// keep.
constexpr std::size_t kMaxResidentBytes = 8 << 20;

// It is separate from the scheduler's allocator, which only a scavenger trims.
StackAllocator& GetAllocator() {
  static StackAllocator* const allocator = MakeStackAllocator().release();
  return *allocator;
}

}  // namespace

ThreadStacks& ThreadStacks::Get() {
  thread_local ThreadStacks stacks;
  return stacks;
}

const LinkedSegment* ThreadStacks::segment() { return thread_segment; }

const LinkedSegment* ThreadStacks::ExchangeSegment(const LinkedSegment* segment) {
  return std::exchange(thread_segment, segment);
}

// If the thread's bounds are unknown, `original_` stays empty and WithStack always uses a segment.
ThreadStacks::ThreadStacks() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  original_ = {.top = static_cast<std::byte*>(bottom) + size,
               .size = static_cast<std::uint32_t>(std::min(size, kMaxStackLimit))};
}

Stack ThreadStacks::Take(std::size_t limit) {
  if (!signal_stack_) {
    signal_stack_.emplace();
    InstallStackFaultReports();
  }
  if (cached_ && cached_limit_ == limit) {
    UnpoisonStack(cached_);
    return std::exchange(cached_, {});
  }
  FreeCached();  // Its address space may be needed.
  Stack stack;
  if (GetAllocator().Allocate(limit, {&stack, 1}) != 0) GetAllocator().Arm(stack);
  return stack;
}

void ThreadStacks::Put(Stack stack, std::size_t limit) {
  FreeCached();
  ReleaseDepths(stack, kMaxResidentBytes);
  cached_ = stack;
  cached_limit_ = limit;
}

void ThreadStacks::FreeCached() {
  if (!cached_) return;
  const Stack stack = std::exchange(cached_, {});
  GetAllocator().Disarm(stack);
  GetAllocator().Free({&stack, 1});
  while (GetAllocator().Trim()) {
  }
}

}  // namespace weft::internal
