#include "weft/gc/internal/tagged_pointer.h"

#include "weft/gc/internal/gray_set.h"
#include "weft/gc/internal/heap.h"
#include "weft/gc/internal/page_map.h"
#include "weft/gc/internal/sanitizer.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"

namespace weft::internal::heap {
namespace {

[[gnu::noinline]] void ShadeSlow(Slot slot) {
  GraySet& gray_set = GetHeap().gray_set;
  const RuntimeScope scope(CallKind::kKeepsThread);
  gray_set.Shade(slot);
}

WEFT_ALWAYS_INLINE void Shade(std::uintptr_t address) {
  if (address == 0) return;
  // With an ordering weaker than seq_cst, this load could move before IncrementRootCount's write.
  const std::uint32_t white =
      write_barrier.flags.load(std::memory_order_seq_cst) & WriteBarrier::kWhiteMask;
  if (white == 0) return;
  const Slot slot = page_map.FindSlot(address);
  if (RacyLoad(page_map.GetColor(slot)) == static_cast<Color>(white)) ShadeSlow(slot);
}

// The accesses in these two functions are seq_cst because, for a root, they replace the store and
// the fence of the write barrier's protocol.
void IncrementRootCount(std::uintptr_t address) {
  if (address == 0) return;
  const Slot slot = page_map.FindSlot(address);
  Atomic<bool>& may_have_roots = page_map.spans[slot.page].may_have_roots;
  if (!may_have_roots.load()) may_have_roots.store(true);
  page_map.GetRootCount(slot).fetch_add(1);
}

void DecrementRootCount(std::uintptr_t address) {
  if (address != 0) page_map.GetRootCount(page_map.FindSlot(address)).fetch_sub(1);
}

bool IsOnStackSegment(const void* location) {
  const Goroutine* goroutine = CurrentGoroutine();
  return goroutine != nullptr && GetInnermostSegment(*goroutine) != nullptr &&
         GetInnermostStack(*goroutine).Contains(location);
}

void RunDeletionBarrier(std::uintptr_t old_address) {
  if (old_address == 0) return;
  AnnotateLastUse();
  Shade(old_address);
}

}  // namespace

std::uintptr_t TaggedPointer::ComputeLocationTag(const void* location) {
  const auto address = reinterpret_cast<std::uintptr_t>(location);
  const bool in_heap =
      address - write_barrier.heap_base.load(std::memory_order_relaxed) < kHeapBytes;
  const std::uintptr_t region_bits = in_heap ? 0x3000 : 0x2000;
  return (region_bits | ((address / sizeof(TaggedPointer)) & 0xfff)) << kAddressBits;
}

void TaggedPointer::InitializeSlow(std::uintptr_t address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(this) -
                                write_barrier.heap_base.load(std::memory_order_relaxed);
  if (offset < kScannedBytes) {
    *page_map.GetPointerFlags(offset) = true;
    StoreWithBarrier(kMemberTag | address);
  } else if (IsOnStackSegment(this)) {
    StoreWithBarrier(address);
  } else {
    StoreWord(kRootTag | address);
    IncrementRootCount(address);
    Shade(address);
  }
}

void TaggedPointer::RunInsertionBarrier() {
  const std::uint32_t flags = LoadBarrierFlags();
  if ((flags & (WriteBarrier::kVerify | WriteBarrier::kNeedsFullFence)) != 0) [[unlikely]] {
    if ((flags & WriteBarrier::kVerify) != 0) StoreWord(LoadWord() | ComputeLocationTag(this));
    FullFence();
  }
  Shade(address());
}

void TaggedPointer::AssignSlow(std::uintptr_t address) {
  const std::uintptr_t word = LoadWord();
  RunDeletionBarrier(word & kAddressMask);
  if ((word & kRootTag) != 0) {
    IncrementRootCount(address);
    Shade(address);
    StoreWord(kRootTag | address);
    DecrementRootCount(word & kAddressMask);
  } else {
    StoreWithBarrier((word & kMemberTag) | address);
  }
}

void TaggedPointer::AssignWithoutBarrier(std::uintptr_t address) {
  const std::uintptr_t word = LoadWord();
  if ((word & kRootTag) != 0) {
    IncrementRootCount(address);
    StoreWord(kRootTag | address);
  } else {
    const bool verify = (LoadBarrierFlags() & WriteBarrier::kVerify) != 0;
    StoreWord((word & kMemberTag) | (verify ? ComputeLocationTag(this) : 0) | address);
  }
}

void TaggedPointer::DestroySlow() {
  const std::uintptr_t word = LoadWord();
  RunDeletionBarrier(word & kAddressMask);
  if ((word & kRootTag) != 0) {
    DecrementRootCount(word & kAddressMask);
  } else if ((word & kMemberTag) != 0) {
    *page_map.GetPointerFlags(reinterpret_cast<std::uintptr_t>(this) - page_map.heap_base) = false;
  }
}

}  // namespace weft::internal::heap
