#include "weft/gc/internal/allocate.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "weft/base/fatal.h"
#include "weft/gc/control.h"
#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/pause.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/write_barrier.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

constinit std::array<FreeRuns, kMaxProcs + 1> free_runs{};

namespace {

// One collection may not be enough: a destructor can destroy roots, and only the next collection
// finds their targets dead.
constexpr int kMaxFailedCollections = 3;
// A destructor that takes longer may be waiting for the goroutine that needs its memory.
constexpr Nanos kDestructorTimeout = 200 * kMillisecond;

// Runs a collection and waits for destructors. Returns whether a small object with `layout` then
// fit under the memory limit, although other threads may have taken those pages since.
bool ReclaimMemory(Heap& heap, SlotLayout layout) {
  if (!CanWait()) return false;
  const std::size_t used_pages = heap.collector.Collect(gc::Mode::kForceBlock);
  heap.destructors.WaitForPending(kDestructorTimeout);
  return !layout.is_large() && used_pages + layout.page_count() <= heap.spans.page_limit();
}

}  // namespace

void* AllocateSlow(TaggedPointer& owner, SlotLayout layout) {
  Heap& heap = GetHeap();
  if (layout.slot_bytes > kArenaBytes) ThrowOutOfMemory(layout.slot_bytes);
  for (int failed_collections = 0;;) {
    const std::size_t growth_failures = heap.spans.growth_failure_count();
    AllocationCache::Allocation allocation;
    {
      const ScopedNoSwitchPoints no_switch_points;
      const ScopedAllocationCache scope(heap.caches);
      allocation = scope.cache().Allocate(heap, layout);
      if (allocation.slot != nullptr) {
        owner.AssignWithoutBarrier(reinterpret_cast<std::uintptr_t>(allocation.slot));
      }
    }
    if (allocation.slot != nullptr) {
      AnnotateReuse();
      // Zeroing a large object inside the scope would delay a world stop for too long.
      if (allocation.needs_zeroing) std::memset(allocation.slot, 0, layout.slot_bytes);
      if (allocation.reported_bytes != 0) {
        heap.collector.AssistAllocation(allocation.reported_bytes, layout.kind());
      }
      return allocation.slot;
    }
    if (failed_collections == kMaxFailedCollections) ThrowOutOfMemory(layout.slot_bytes);
    if (!ReclaimMemory(heap, layout) || heap.spans.growth_failure_count() != growth_failures) {
      ++failed_collections;
    }
  }
}

void ThrowOutOfMemory(std::size_t requested_bytes) {
  // The message is formatted without malloc, because it may become a fatal error.
  Heap& heap = GetHeap();
  std::array<char, 64> reason{"it cannot grow"};
  if (const std::size_t limit = GetSettings(heap).memory_limit; limit != gc::Settings::kNoLimit) {
    std::snprintf(reason.data(), reason.size(), "gc::Settings::memory_limit is %zu", limit);
  }
  std::array<char, 256> message;
  std::snprintf(message.data(), message.size(),
                "the collected heap has no room for %zu more bytes: %zu are live, in %zu bytes of "
                "spans, and %s",
                requested_bytes, ReadPacerStats(heap).live_bytes,
                heap.spans.used_pages() * kPageBytes, reason.data());
#ifdef __cpp_exceptions
  throw gc::OutOfMemory(message.data());
#else
  Fatal("%s", message.data());
#endif
}

void CheckLiveObject(std::uintptr_t address) {
  const bool in_heap =
      address - write_barrier.heap_base.load(std::memory_order_relaxed) < kHeapBytes;
  const Color color =
      in_heap ? RacyLoad(page_map.GetColor(page_map.FindSlot(address))) : Color::kFree;
  if (color == Color::kFinalizing) {
    Fatal("gc::PtrTo(%#lx): the object is dead, and its destructor cannot resurrect it", address);
  }
  if (color == Color::kFree) {
    Fatal("gc::PtrTo(%#lx): the address is not inside an object allocated by gc::New", address);
  }
}

void ReadWeakHandle(const std::uintptr_t& handle, TaggedPointer& result) {
  Heap& heap = GetHeap();
  const ScopedAllocationCache scope(heap.caches);
  const std::uintptr_t address = RacyLoad(handle);
  if (address == 0) return;
  const Slot slot = page_map.FindSlot(address);
  if (heap.collector.is_marking()) {
    heap.gray_set.Shade(slot);
  } else {
    // Handles are cleared before any slot is reused. So if `handle` is still set after `color` has
    // been read, `color` belongs to the handle's target.
    const Color color = RacyLoad(page_map.GetColor(slot));
    std::atomic_thread_fence(std::memory_order_acquire);  // Pairs with SpanPool's lock.
    if (color != heap.spans.black() || RacyLoad(handle) == 0) return;
  }
  result.AssignWithoutBarrier(address);
}

}  // namespace weft::internal::heap
