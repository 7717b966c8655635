#include "weft/scheduler/stack_usage.h"

#include <cstddef>

#include "weft/base/fatal.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/internal/core/spawn.h"
#include "weft/scheduler/internal/stacks/live_stack.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/stack/allocator.h"
#include "weft/stack/packer.h"
#include "weft/stack/segment.h"
#include "weft/stack/usage.h"

namespace weft {

StackUsage ReadStackUsage() {
  const internal::Scheduler* scheduler = internal::FindScheduler();
  if (scheduler == nullptr) return {};
  const StackStats stacks = scheduler->stack_allocator->Measure();
  const PackStats packed = scheduler->stack_packer.stats();
  return {.stacks = stacks.stacks_in_use,
          .reserved_bytes = stacks.reserved_bytes,
          .resident_bytes = stacks.resident_bytes,
          .packed_stacks = packed.stacks,
          .packed_bytes = packed.store_bytes};
}

StackMeter::StackMeter() : goroutine_id_(GoroutineId()) {
  internal::Goroutine* self = internal::CurrentGoroutine();
  if (self == nullptr || StackLeft(self->stack) == 0) {
    internal::Fatal("a StackMeter must be made on a goroutine's own stack, not %s",
                    self == nullptr ? "on a plain thread" : "on a WithStack segment");
  }
  internal::GetOrCreateColdData(*self).peak_stack_bytes = 0;
  ResetHighWaterMark(self->stack);
}

std::size_t StackMeter::high_water_mark() const {
  if (GoroutineId() != goroutine_id_) {
    internal::Fatal("only goroutine %lu, which made this StackMeter, may read it", goroutine_id_);
  }
  return internal::GetPeakStackBytes(*internal::CurrentGoroutine());
}

}  // namespace weft
