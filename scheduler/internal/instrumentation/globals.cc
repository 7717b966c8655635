// Defines the variables that this package's headers declare.

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/instrumentation/observer.h"
#include "weft/scheduler/internal/instrumentation/simulator.h"
#include "weft/scheduler/internal/instrumentation/trace.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"

namespace weft::internal {

constinit Metrics metrics;
constinit Observer observer;
constinit Atomic<Simulator*> active_simulator{nullptr};
alignas(kCacheLineSize) constinit Atomic<TraceSink> trace_sink{nullptr};
constinit char tsan_all_goroutines = 0;
constinit char tsan_all_stoppers = 0;

}  // namespace weft::internal
