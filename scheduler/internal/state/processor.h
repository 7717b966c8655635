#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"
#include "weft/base/random.h"
#include "weft/scheduler/internal/run_queue/global_queue.h"
#include "weft/scheduler/internal/run_queue/level_selector.h"
#include "weft/scheduler/internal/run_queue/local_queue.h"
#include "weft/scheduler/internal/state/goroutine_id.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/scheduler/internal/state/processor_stacks.h"
#include "weft/scheduler/internal/state/steal_backoff.h"
#include "weft/scheduler/internal/state/switch_counter.h"
#include "weft/scheduler/internal/state/wake_sampler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/join_block.h"
#include "weft/scheduler/internal/task/record_pool.h"
#include "weft/scheduler/internal/timer/timer_heap.h"

namespace weft::internal {

inline constexpr int kMaxProcs = 1024;

// What a processor's holder remembers between periodic checks.
struct CheckHistory {
  Nanos time = 0;                        // When the last check ran.
  std::uint64_t spawn_burst_switch = 0;  // The switch count when the last block of ids ran out.
};

// Go's P: the right to run goroutines, and the resources for it. It is never freed. Unless its
// comment or its class says otherwise, a member is used only by the holder, inside the runtime.
struct alignas(kCacheLineSize) Processor {
  Processor(int index, GlobalQueue& global_queue, GoroutinePool& pool,
            RecordPool<JoinBlock>& join_block_pool, GoroutineIdSource& id_source)
      : ids(id_source),
        goroutines(pool),
        join_blocks(join_block_pool),
        queue(bias, global_queue),
        id(index) {}

  BiasOwner bias;
  SwitchCounter switches;
  WakeSampler wake_sampler;
  GoroutineIdCache ids;
  PreemptRequest preempt_request;
  // Whether goroutines have parked here for IoSource::FlushDeferred. Any thread may clear it.
  Atomic<bool> has_deferred_io{false};
  CheckHistory last_check;
  Random random;
  TimerHeap timers;
  RecordCache<Goroutine> goroutines;
  RecordCache<JoinBlock> join_blocks;
  ProcessorStacks stacks;
  LevelSelector selector;
  LocalQueue queue;

  alignas(kCacheLineSize) StealBackoff steal_backoff;
  const int id;
  // The holder, or null. Written under the IdleSet's lock; any thread may read it.
  Atomic<Machine*> machine{nullptr};
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PROCESSOR_H_
