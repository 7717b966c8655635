// The production variables that the modeled sources refer to.

#include "weft/scheduler/internal/instrumentation/metrics.h"

namespace weft::internal {

constinit Metrics metrics;

}  // namespace weft::internal
