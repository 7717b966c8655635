#include "weft/scheduler/internal/state/processor_set.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/base/random.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"
#include "weft/stack/allocator.h"
#include "weft/stack/cache.h"

namespace weft::internal {

Nanos ProcessorSet::GetEarliestTimer() const {
  Nanos earliest = kNever;
  for (const Processor* processor : active()) {
    earliest = std::min(earliest, processor->timers.earliest());
  }
  return earliest;
}

bool ProcessorSet::HasPendingTimer() const {
  return std::ranges::any_of(
      active(), [](const Processor* processor) { return processor->timers.size() > 0; });
}

bool ProcessorSet::HasQueuedGoroutine() const {
  return !global_queue_.empty() || std::ranges::any_of(active(), [](const Processor* processor) {
    return !processor->queue.empty();
  });
}

std::int64_t ProcessorSet::CountGoroutines() const {
  std::int64_t count = id_source_.live_count();
  for (const Processor* processor : created()) count += processor->ids.live_count();
  return count;
}

WakeList ProcessorSet::RemoveQueuedIf(LevelMask levels, GoroutinePredicate predicate) {
  WakeList removed;
  ForEachLevel(levels, [&](Level level) {
    for (Processor* processor : active()) processor->queue.RemoveIf(level, predicate, removed);
    global_queue_.RemoveIf(level, predicate, removed);
  });
  return removed;
}

void ProcessorSet::SetProcs(int procs) {
  procs_.store(procs, std::memory_order_relaxed);
  global_queue_.SetProcs(procs);
  for (Processor* processor : active()) processor->bias.set_cooldown(kBiasCooldownPerProc * procs);
}

void ProcessorSet::ResetGoroutineIds() {
  id_source_.Reset(id_source_.live_count() - CountGoroutines());
  for (Processor* processor : created()) processor->ids.DiscardBlock();
}

Processor& ProcessorSet::AddProcessor(StackAllocator& allocator, std::size_t stack_limit) {
  const int index = active_count();
  if (all_[index] == nullptr) {
    all_[index] = arena_.New<Processor>(index, global_queue_, pool_, join_blocks_, id_source_);
    created_count_.store(index + 1, std::memory_order_release);  // Pairs with created().
  }
  Processor& processor = *all_[index];
  const bool has_small_cache = allocator.needs_arming() && index >= kProcsWithFullArmedCache;
  processor.stacks.Open(allocator, stack_limit,
                        has_small_cache ? kSmallStackCacheCapacity : StackCache::kMaxCapacity);
  processor.random = Random(MonotonicNow());
  processor.switches.RequestCheck();
  active_count_.store(index + 1, std::memory_order_release);
  return processor;
}

void ProcessorSet::RemoveLastProcessor() {
  Processor& last = *active().back();
  last.queue.Drain(&last.bias);
  last.timers.MoveAllTo(&last.bias, last.id == 0 ? nullptr : &first().timers);
  last.goroutines.Flush();
  last.join_blocks.Flush();
  last.stacks.Close();
  active_count_.store(last.id, std::memory_order_release);
}

}  // namespace weft::internal
