#include "weft/gc/internal/pause.h"

#include "absl/base/thread_annotations.h"
#include "weft/gc/internal/allocation_cache.h"
#include "weft/gc/internal/heap.h"

namespace weft::internal::heap {
namespace {

// Longer than a loaded machine usually leaves a thread unscheduled. A failed stop is retried later.
constexpr Nanos kStopTimeout = 100 * kMillisecond;

}  // namespace

ScopedPause::ScopedPause(Heap& heap) ABSL_NO_THREAD_SAFETY_ANALYSIS
    : heap_(heap),
      lock_(StopMode::kAnywhere),
      start_time_(MonotonicNow()),
      world_stopped_(lock_->StopAll(kStopTimeout)) {
  if (world_stopped_) heap_.caches.plain_thread_lock_.Lock();
}

ScopedPause::~ScopedPause() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (world_stopped_) heap_.caches.plain_thread_lock_.Unlock();
  lock_.reset();
  heap_.pause_log.RecordPause(MonotonicNow() - start_time_);
}

void ScopedPause::FlushAllocationCaches() {
  for (AllocationCache* cache : heap_.caches.caches_) {
    if (cache != nullptr) cache->Flush(heap_);
  }
}

}  // namespace weft::internal::heap
