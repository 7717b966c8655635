#include "weft/scheduler/with_stack.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "weft/base/fatal.h"
#include "weft/base/process_limits.h"
#include "weft/scheduler/internal/core/runtime_scope.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/stacks/thread_stacks.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/processor_stacks.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/options.h"
#include "weft/stack/segment.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

// Rounds up generously, so that a recursion seldom needs a segment and uses few sizes.
std::size_t ChooseSegmentLimit(std::size_t bytes, std::size_t default_limit) {
  if (bytes > kMaxStackLimit) {
    Fatal("WithStack was asked for %zu bytes, but a stack has 1 GiB at most", bytes);
  }
  if (2 * bytes <= default_limit) return default_limit;
  return std::min(std::bit_ceil(2 * bytes), kMaxStackLimit);
}

Stack CheckAllocated(Stack stack, std::size_t limit) {
  if (stack) return stack;
  Fatal("cannot allocate a stack segment of %zu bytes for WithStack: %s; %s", limit,
        strerrordesc_np(errno), DescribeMemoryLimits().data());
}

// Free segments go to the processor's caches, so a goroutine that waits keeps none.
ProcessorStacks& GetProcessorStacks(const RuntimeScope& scope) {
  return GetMachine(scope.thread())->processor->stacks;
}

}  // namespace

bool HasStackLeft(std::size_t bytes) {
  const Goroutine* self = CurrentGoroutine();
  return StackLeft(self == nullptr ? ThreadStacks::Get().innermost() : GetInnermostStack(*self)) >
         bytes;
}

ScopedSegment::ScopedSegment(std::size_t bytes) {
  Goroutine* self = CurrentGoroutine();
  if (self == nullptr) {
    limit = ChooseSegmentLimit(bytes, Options{}.stack_limit);
    stack = CheckAllocated(ThreadStacks::Get().Take(limit), limit);
    outer = ThreadStacks::ExchangeSegment(this);
    return;
  }
  limit = ChooseSegmentLimit(bytes, GetScheduler().options.stack_limit);
  outer = GetOrCreateColdData(*self).segment;
  const RuntimeScope scope(CallKind::kKeepsThread);
  stack = CheckAllocated(GetProcessorStacks(scope).Take(limit), limit);
  // Only the innermost stack stays armed. The frames that the outer stack gets while it is disarmed
  // are no deeper than this call, which it made while it was armed.
  if (GetScheduler().stacks_need_arming)
    GetScheduler().stack_allocator->Disarm(GetInnermostStack(*self));
  self->cold_data->segment = this;
}

ScopedSegment::~ScopedSegment() {
  Goroutine* self = CurrentGoroutine();
  if (self == nullptr) {
    ThreadStacks::ExchangeSegment(outer);
    ThreadStacks::Get().Put(stack, limit);
    return;
  }
  const RuntimeScope scope(CallKind::kKeepsThread);
  self->cold_data->segment = outer;
  if (GetScheduler().stacks_need_arming)
    GetScheduler().stack_allocator->Arm(GetInnermostStack(*self));
  GetProcessorStacks(scope).Put(stack, limit);
}

}  // namespace weft::internal
