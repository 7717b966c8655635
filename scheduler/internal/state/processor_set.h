#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_SET_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_SET_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/arena.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/remove_if.h"
#include "weft/scheduler/internal/state/goroutine_id.h"
#include "weft/scheduler/internal/state/processor.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/join_block.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/record_pool.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/stack/allocator.h"

namespace weft::internal {

// The processors in use: procs() of them, followed by any extra ones that sysmon has added.
class ProcessorSet {
 public:
  ProcessorSet(GlobalQueue& global_queue, GoroutinePool& pool)
      : global_queue_(global_queue), pool_(pool) {}

  // Any thread may call the methods in this group. A processor that is removed meanwhile appears
  // empty.
  int procs() const { return procs_.load(std::memory_order_relaxed); }
  std::span<Processor* const> active() const {
    return {all_.data(),
            active_count_.load(std::memory_order_acquire)};  // Pairs with AddProcessor.
  }
  int active_count() const { return static_cast<int>(active().size()); }
  bool has_extra() const { return active_count() > procs(); }
  Processor& first() const { return *all_[0]; }
  GoroutineIdSource& id_source() { return id_source_; }
  RecordPool<JoinBlock>& join_blocks() { return join_blocks_; }
  Nanos GetEarliestTimer() const;
  bool HasPendingTimer() const;
  bool HasQueuedGoroutine() const;  // In a local queue or in the global queue.
  std::int64_t CountGoroutines() const;

  // Dequeues the goroutines of `levels` that `predicate` accepts, the most urgent first. It visits
  // all that have run before, and hides them meanwhile, so the caller must call RecheckIdleWork.
  WakeList RemoveQueuedIf(LevelMask levels, GoroutinePredicate predicate);

  // One thread at a time may call the rest: sysmon, or a thread that has stopped sysmon or has not
  // yet started it.

  void SetProcs(int procs);

  // Restarts goroutine ids at 1, and stops counting abandoned goroutines.
  void ResetGoroutineIds();

  // Activates one more processor. The caller holds it.
  Processor& AddProcessor(StackAllocator& allocator, std::size_t stack_limit);

  // Deactivates the last processor, which the caller holds. Its goroutines move to the global queue
  // and its timers to the first processor. If it is the first, its timers stop.
  void RemoveLastProcessor();

 private:
  // Includes processors that have been removed.
  std::span<Processor* const> created() const {
    return {all_.data(), created_count_.load(std::memory_order_acquire)};
  }

  GlobalQueue& global_queue_;
  GoroutinePool& pool_;
  Arena arena_;
  Atomic<int> procs_{0};
  Atomic<std::size_t> active_count_{0};
  Atomic<std::size_t> created_count_{0};
  std::array<Processor*, kMaxProcs> all_{};
  RecordPool<JoinBlock> join_blocks_;
  GoroutineIdSource id_source_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_SET_H_
