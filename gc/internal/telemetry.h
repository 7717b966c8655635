// The collector's trace events, and its metrics in weft::ReadStats. Call these outside the runtime.

#ifndef WEFT_GC_INTERNAL_TELEMETRY_H_
#define WEFT_GC_INTERNAL_TELEMETRY_H_

namespace weft::internal::heap {

struct Heap;

// Call it once.
void RegisterMetrics();

// The coordinator calls it after marking has finished and the world has restarted.
void TraceCycle(Heap& heap);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_TELEMETRY_H_
