// Chooses the context that follows a goroutine which waits, yields or ends.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_NEXT_CONTEXT_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_NEXT_CONTEXT_H_

#include <atomic>

#include "weft/base/platform.h"
#include "weft/scheduler/internal/core/goroutine_main.h"
#include "weft/scheduler/internal/core/switch.h"
#include "weft/scheduler/internal/run_queue/spawn_stack.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/cache.h"
#include "weft/stack/context.h"
#include "weft/stack/stack.h"

namespace weft::internal {

WEFT_INLINE_IF_OPTIMIZED bool HasDefaultStack(const Goroutine& goroutine) {
  return goroutine.cold_data == nullptr && !goroutine.has_private_limit;
}

// Returns whether `goroutine` has yet to run, and can start on a stack of the default size.
WEFT_INLINE_IF_OPTIMIZED bool CanStartDirectly(const Goroutine& goroutine) {
  return !goroutine.has_run() && HasDefaultStack(goroutine);
}

WEFT_INLINE_IF_OPTIMIZED void AssignStack(Goroutine& goroutine, Stack stack) {
  goroutine.stack = stack;
  goroutine.has_stack.store(true, std::memory_order_relaxed);
}

WEFT_INLINE_IF_OPTIMIZED void PrepareFirstRun(const Machine& machine, Goroutine& goroutine,
                                              Stack stack) {
  AssignStack(goroutine, stack);
  goroutine.thread_locals = {};
  goroutine.context.Prepare(stack, &GoroutineMain, machine.initial_floating_point);
}

// Makes `goroutine` current for its first run, for a caller that enters it without a switch.
WEFT_INLINE_IF_OPTIMIZED void SetNewGoroutine(Machine& machine, Goroutine& goroutine, Stack stack) {
  AssignStack(goroutine, stack);
  static constexpr SavedThreadLocals kInitialValues;
  SetCurrentGoroutine(machine, goroutine, kInitialValues);
}

// Dequeues the newest child and marks it as running, if it has `join_key` and is simple to start.
// Otherwise returns null.
WEFT_INLINE_IF_OPTIMIZED Goroutine* TakeChildToCall(Processor& processor, const void* join_key) {
  Goroutine* child = nullptr;
  const auto accept = [&](SpawnEntry entry) {
    child = &entry.goroutine();
    if (!HasDefaultStack(*child) || !processor.switches.Increment()) [[unlikely]] {
      return false;
    }
    return TryResume(*child);
  };
  if (!processor.queue.PopChildIf(processor.bias, join_key, accept)) [[unlikely]] {
    return nullptr;
  }
  child->is_called = true;
  return child;
}

// Returns g0's context. The scheduling loop runs `next` first, if it is not null.
WEFT_INLINE_IF_OPTIMIZED ExecutionContext* SelectG0(Machine& machine, Goroutine* next) {
  machine.next_goroutine = next;
  machine.running.store(nullptr, std::memory_order_relaxed);
  return &machine.g0_context;
}

// Returns the context to switch to in order to run `next`, which may be null.
WEFT_INLINE_IF_OPTIMIZED ExecutionContext* SelectNextContext(Machine& machine, Processor& processor,
                                                             Goroutine* next) {
  if (next == nullptr) [[unlikely]] {
    return SelectG0(machine, nullptr);
  }
  StackCache& stacks = processor.stacks.default_cache();
  if (next->context.suspended()) [[likely]] {
    if (!TryResume(*next)) return SelectG0(machine, next);
  } else if (CanStartDirectly(*next) && !stacks.empty() && TryResume(*next)) {
    PrepareFirstRun(machine, *next, stacks.TakeCached());
  } else {
    // `next` may still be switching out, on this machine or another. Waiting for it on this stack
    // could deadlock with a machine that is waiting for the current goroutine.
    return SelectG0(machine, next);
  }
  SetCurrentGoroutine(machine, *next);
  return &next->context;
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_NEXT_CONTEXT_H_
