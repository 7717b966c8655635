// Allocation. The fast path bumps a pointer through a run of free slots that the processor owns.

#ifndef WEFT_GC_INTERNAL_ALLOCATE_H_
#define WEFT_GC_INTERNAL_ALLOCATE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/platform.h"
#include "weft/gc/internal/layout.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/gc/internal/tagged_pointer.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

// Consecutive unused slots that are already zeroed, counted as allocated and colored black.
struct FreeRun {
  std::byte* next = nullptr;
  std::byte* end = nullptr;
};

struct alignas(kCacheLineSize) FreeRuns {
  std::array<FreeRun, kSpanClassCount> by_span_class;
};

// Indexed by processor id; the last element is for plain threads. Each element belongs to the
// AllocationCache with the same index.
extern constinit std::array<FreeRuns, kMaxProcs + 1> free_runs;

void* AllocateSlow(TaggedPointer& owner, SlotLayout layout);

// Returns a slot, which is zeroed unless its kind is kNoScan, and points `owner` at it. `owner`
// must be null. May wait.
WEFT_ALWAYS_INLINE void* Allocate(TaggedPointer& owner, SlotLayout layout) {
  if (owner.IsUntaggedNull()) [[likely]] {
    const RuntimeScope scope(CallKind::kMayWait);
    if (!IsPlainThread(scope.thread())) [[likely]] {
      FreeRun& run = free_runs[GetProcessorId(scope.thread())].by_span_class[layout.span_class];
      std::byte* const slot = run.next;
      if (slot != run.end) [[likely]] {
        run.next = slot + layout.slot_bytes;
        owner.AssignWithoutBarrierFast(reinterpret_cast<std::uintptr_t>(slot));
        AnnotateReuse();
        return slot;
      }
    }
  }
  return AllocateSlow(owner, layout);
}

// Throws gc::OutOfMemory. In a build without exceptions, its message is a fatal error instead.
[[noreturn, gnu::cold]] void ThrowOutOfMemory(std::size_t requested_bytes);

// Reports a fatal error unless `address` is inside a live collected object.
void CheckLiveObject(std::uintptr_t address);

// Points `result`, which must be null, at the target of a kWeakHandle, unless the target is dead.
void ReadWeakHandle(const std::uintptr_t& handle, TaggedPointer& result);

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_ALLOCATE_H_
