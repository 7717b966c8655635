#include "weft/scheduler/internal/state/scheduler.h"

#include "weft/base/atomic.h"

namespace weft::internal {

constinit Atomic<Scheduler*> global_scheduler{nullptr};

}  // namespace weft::internal
