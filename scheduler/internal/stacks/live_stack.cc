#include "weft/scheduler/internal/stacks/live_stack.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/base/platform.h"
#include "weft/base/signal_context.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/allocator.h"
#include "weft/stack/context.h"
#include "weft/stack/sanitizer.h"
#include "weft/stack/stack.h"
#include "weft/stack/usage.h"

namespace weft::internal {
namespace {

// Calls `visit(stack, segment)` from the innermost stack outwards. `segment` is null for the last.
template <class F>
void ForEachStack(const Goroutine& goroutine, F visit) {
  const LinkedSegment* segment = GetInnermostSegment(goroutine);
  for (; segment != nullptr; segment = segment->outer) visit(segment->stack, segment);
  if (goroutine.stack) visit(goroutine.stack, segment);
}

LiveRange GetTopRange(const Stack& stack, std::size_t depth) {
  const std::byte* begin =
      stack.top - std::min<std::size_t>(RoundUp(depth, sizeof(void*)), stack.size);
  return {.address = begin, .bytes = {begin, stack.top}};
}

const std::byte* GetStackPointer(const StopPoint& point) {
  if (point.signal_context == nullptr) return static_cast<const std::byte*>(point.stack_pointer);
  return reinterpret_cast<const std::byte*>(SignalContext(*point.signal_context).sp());
}

// The stack pointer of a stack with no frames equals its top.
bool ContainsStackPointer(const Stack& stack, const std::byte* stack_pointer) {
  return stack_pointer == stack.top || stack.Contains(stack_pointer);
}

}  // namespace

void ForEachLiveRange(const Goroutine& goroutine, const StopPoint& point,
                      absl::FunctionRef<void(const LiveRange&)> visit) {
  if (goroutine.HasFlags(Goroutine::kPacked)) {
    const std::span<const std::byte> bytes = goroutine.packed.bytes();
    visit({.address = goroutine.stack.top - bytes.size(), .bytes = bytes});
    return;
  }
  // A segment is linked shortly before the goroutine runs on it, and until shortly after.
  const std::byte* stack_pointer = GetStackPointer(point);
  bool found = false;
  ForEachStack(goroutine, [&](const Stack& stack, const LinkedSegment* segment) {
    if (!ContainsStackPointer(stack, stack_pointer)) return;
    found = true;
    visit(GetTopRange(stack, stack.top - stack_pointer + kRedZoneSize));
    if (segment != nullptr) stack_pointer = segment->caller_stack_pointer;
  });
  if (found) return;

  // A page that is in swap does not count toward the high-water mark.
  struct sysinfo system{};
  const bool may_swap = sysinfo(&system) != 0 || system.totalswap != 0;
  ForEachStack(goroutine, [&](const Stack& stack, const LinkedSegment* /*segment*/) {
    visit(GetTopRange(stack, may_swap ? stack.size : HighWaterMark(stack)));
  });
}

void ForEachWordOfParked(const Goroutine& goroutine, absl::FunctionRef<void(const void*)> visit) {
  const ExecutionContext& context = goroutine.context;
  ForEachLiveRange(
      goroutine, {.stack_pointer = context.stack_pointer.load()},
      [&](const LiveRange& range) { ForEachWordOfFrames(context, range.bytes, visit); });
}

const std::byte* FindOnStack(const Goroutine& goroutine, const void* address, std::size_t size) {
  if (goroutine.HasFlags(Goroutine::kPacked)) {
    return goroutine.packed.Find(goroutine.stack, address, size);
  }
  const auto* first = static_cast<const std::byte*>(address);
  bool found = false;
  ForEachStack(goroutine, [&](const Stack& stack, const LinkedSegment* /*segment*/) {
    found |= stack.Contains(first) && size <= static_cast<std::size_t>(stack.top - first);
  });
  return found ? first : nullptr;
}

std::size_t GetPeakStackBytes(const Goroutine& goroutine) {
  if (!goroutine.stack) return 0;
  const std::size_t current = goroutine.HasFlags(Goroutine::kPacked)
                                  ? goroutine.packed.bytes().size()
                                  : HighWaterMark(goroutine.stack);
  return std::max(current,
                  goroutine.cold_data == nullptr ? 0 : goroutine.cold_data->peak_stack_bytes);
}

void ShrinkSuspendedStacks(std::span<Goroutine* const> goroutines) {
  std::array<ShrinkRequest, 64> requests;
  std::size_t count = 0;
  const auto submit = [&] {
    const std::span<ShrinkRequest> batch(requests.data(), std::exchange(count, 0));
    ShrinkStacks(batch);
    for (const ShrinkRequest& request : batch) {
      if (auto* cold_data = static_cast<GoroutineColdData*>(request.owner)) {
        cold_data->peak_stack_bytes =
            std::max(cold_data->peak_stack_bytes, request.high_water_mark);
      }
    }
  };
  for (Goroutine* goroutine : goroutines) {
    if (goroutine->HasFlags(Goroutine::kPacked)) continue;
    std::byte* stack_pointer = goroutine->context.stack_pointer.load(std::memory_order_relaxed);
    ForEachStack(*goroutine, [&](const Stack& stack, const LinkedSegment* segment) {
      if (!ContainsStackPointer(stack, stack_pointer)) return;
      requests[count++] = {.stack = stack,
                           .stack_pointer = stack_pointer,
                           .owner = segment == nullptr ? goroutine->cold_data : nullptr};
      if (count == requests.size()) submit();
      if (segment != nullptr) stack_pointer = segment->caller_stack_pointer;
    });
  }
  submit();
}

void ExcludeUnusedPagesFromCoreDump(std::span<Goroutine* const> goroutines) {
  StackAllocator& allocator = *GetScheduler().stack_allocator;
  for (Goroutine* goroutine : goroutines) {
    const Stack& stack = goroutine->stack;
    const std::byte* stack_pointer =
        goroutine->context.stack_pointer.load(std::memory_order_relaxed);
    if (goroutine->HasFlags(Goroutine::kExcludedFromCoreDump) || !stack.Contains(stack_pointer))
      continue;
    const std::size_t live_bytes =
        goroutine->HasFlags(Goroutine::kPacked) ? 0 : stack.top - stack_pointer + kRedZoneSize;
    if (allocator.ExcludeFromCoreDump(stack, live_bytes)) {
      goroutine->SetFlags(Goroutine::kExcludedFromCoreDump);
    }
  }
}

}  // namespace weft::internal
