#include "weft/gc/internal/heap.h"

#include "weft/base/sanitizer.h"
#include "weft/gc/internal/background_work.h"
#include "weft/gc/internal/page_map.h"
#include "weft/gc/internal/telemetry.h"
#include "weft/gc/internal/write_barrier.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal::heap {
namespace {

Heap* CreateHeap() {
  InitializeScheduler();
  const ScopedTsanIgnoreAccesses tsan_ignore;
  page_map = PageMap::Reserve();
  // This flag is always set under ThreadSanitizer, so pointers take the slow paths, which have the
  // annotations.
  if (!IsLightFenceFree()) write_barrier.flags.fetch_or(WriteBarrier::kNeedsFullFence);
  write_barrier.heap_base.store(page_map.heap_base, std::memory_order_relaxed);
  AddPeriodicTask(&RunPeriodicMaintenance);
  periodic_task_will_spawn.store([] { return GetHeap().destructors.queued_count() != 0; });
  RegisterMetrics();
  return new Heap;
}

}  // namespace

Heap& GetHeap() {
  static Heap* const heap = CreateHeap();
  return *heap;
}

gc::Settings GetSettings(Heap& heap) {
  const RuntimeScope scope(CallKind::kKeepsThread);
  return heap.pacer.settings();
}

gc::Stats ReadPacerStats(Heap& heap) {
  gc::Stats stats;
  const RuntimeScope scope(CallKind::kKeepsThread);
  heap.pacer.FillStats(stats);
  return stats;
}

}  // namespace weft::internal::heap
