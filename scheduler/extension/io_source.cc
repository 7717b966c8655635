#include "weft/scheduler/extension/io_source.h"

#include "weft/scheduler/internal/state/io_source.h"
#include "weft/scheduler/internal/state/scheduler.h"

namespace weft::internal {

void SetIoSource(IoSource* source) { GetScheduler().poller.SetIoSource(source); }

}  // namespace weft::internal
