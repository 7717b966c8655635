#ifndef WEFT_GC_INTERNAL_HEAP_H_
#define WEFT_GC_INTERNAL_HEAP_H_

#include "weft/gc/control.h"
#include "weft/gc/internal/allocation_cache.h"
#include "weft/gc/internal/collector.h"
#include "weft/gc/internal/destructor_queue.h"
#include "weft/gc/internal/gray_set.h"
#include "weft/gc/internal/pacer.h"
#include "weft/gc/internal/pause_log.h"
#include "weft/gc/internal/span_pool.h"

namespace weft::internal::heap {

// The state of the collected heap. The single instance is created on first use and never destroyed,
// because objects outlive runtimes and a Ptr may have static storage duration.
struct Heap {
  SpanPool spans;
  GraySet gray_set;
  Pacer pacer;
  DestructorQueue destructors;
  AllocationCacheTable caches;
  PauseLog pause_log;
  Collector collector{*this};
};

// Call these outside the runtime.
Heap& GetHeap();
gc::Settings GetSettings(Heap& heap);
// Returns only the fields that Pacer::FillStats sets. It does not allocate.
gc::Stats ReadPacerStats(Heap& heap);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_HEAP_H_
