// One lock guards the bookkeeping, and is never held across a system call. Before a thread makes a
// system call on some slots, it removes them from their slab's sets, which makes it their owner.
#include "weft/stack/pooled_allocator.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/process_limits.h"
#include "weft/base/spin_lock.h"
#include "weft/stack/internal/guard_cache.h"
#include "weft/stack/internal/slab.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/sanitizer.h"

namespace weft::internal {
namespace {

// There are four size classes for each power of two: 16, 20, 24, 28, 32, 40 KiB and so on.
constexpr std::uint32_t GetSizeClass(std::size_t limit) {
  const std::size_t units = (std::max(limit, kMinStackLimit) - 1) / (kMinStackLimit / 8);
  const std::uint32_t doublings = std::bit_width(units) - 3;
  return (4 * doublings) + (units >> doublings) - 7;
}

constexpr std::size_t GetSizeClassLimit(std::uint32_t size_class) {
  return (kMinStackLimit / 4) * (4 + (size_class % 4)) << (size_class / 4);
}

static_assert(GetSizeClass(kMinStackLimit) == 0 && GetSizeClass(kMinStackLimit + 1) == 1);
static_assert(GetSizeClassLimit(GetSizeClass(256 << 10)) == 256 << 10);
static_assert(GetSizeClassLimit(GetSizeClass(kMaxStackLimit)) == kMaxStackLimit);

// Slab sizes double between these bounds, so that a small program fits under a small `ulimit -v`.
constexpr std::size_t kMinSlabBytes = 2 << 20;
constexpr std::size_t kMaxSlabBytes = 1 << 30;

// A caller that requests this many stacks is about to use them all, so one call prefaults them.
constexpr std::size_t kMinPrefaultBatchSize = 16;

// A slot of a split slab uses two mappings, so these use an eighth of the default vm.max_map_count.
constexpr std::uint32_t kMaxSplitSlots = 4096;
// A slot of a split slab takes microseconds longer to allocate, so few slabs are split when new.
constexpr std::uint32_t kMaxEagerlySplitSlots = 64;

bool InstallGuardRegions(std::span<const Stack> stacks) {
  AdviceBatch batch(Advice::kInstallGuard);
  for (const Stack& stack : stacks) batch.Add(stack.bottom() - kStackGuardSize, stack.bottom());
  return batch.Submit();
}

using AllSlabsList = IntrusiveList<Slab, &Slab::all_slabs_node>;

// The free stacks of one size class. A slab may stay on a list after the last slot that put it
// there has been taken.
struct Pool {
  // These fill a prefix of `stacks` with slots that they remove from their sets, and return its
  // length.
  std::size_t TakeWarm(std::span<Stack> stacks) {
    return Take(warm_slabs, stacks, [](Slab& slab) {
      return slab.dirty_slots.empty() ? &slab.trimmed_slots : &slab.dirty_slots;
    });
  }
  std::size_t TakeCold(std::span<Stack> stacks) {
    return Take(cold_slabs, stacks, [](Slab& slab) { return &slab.cold_slots; });
  }

  // These do nothing if `slab` is already on the list.
  void AddWarm(Slab& slab) {
    if (!warm_slabs.Contains(slab)) warm_slabs.PushFront(slab);
  }
  void AddCold(Slab& slab) {
    if (!cold_slabs.Contains(slab)) cold_slabs.PushFront(slab);
  }

  template <class List, class GetSlots>
  static std::size_t Take(List& slabs, std::span<Stack> stacks, GetSlots get_slots) {
    std::size_t count = 0;
    while (count < stacks.size() && !slabs.empty()) {
      Slab& slab = *slabs.front();
      if (SlotSet* slots = get_slots(slab); slots->empty()) {
        slabs.PopFront();
      } else {
        stacks[count++] = slab.GetStack(slots->PopLowest());
      }
    }
    return count;
  }

  IntrusiveList<Slab, &Slab::warm_slabs_node> warm_slabs;  // They have dirty or trimmed slots.
  IntrusiveList<Slab, &Slab::cold_slabs_node> cold_slabs;
  std::size_t reserved_bytes = 0;
  // The number of threads that are trimming or mapping slots, and will add them to this pool.
  int pending_operation_count = 0;
};

class PooledAllocator final : public StackAllocator {
 public:
  ~PooledAllocator() override {
    while (Slab* slab = slabs_.PopFront()) slab->Unmap();
  }

  const char* name() const override { return "pooled"; }
  std::size_t Allocate(std::size_t limit, std::span<Stack> stacks) override;
  void Free(std::span<const Stack> stacks) override;
  bool Trim() override;
  StackStats Measure() override;
  void ForEachMapping(absl::FunctionRef<void(std::span<const std::byte>)> visit) override;

  bool uses_guard_regions() const override { return !needs_arming_; }
  bool needs_arming() const override { return needs_arming_; }
  void Arm(const Stack& stack) override {
    if (TryArm(stack)) return;
    Fatal(
        "cannot install a stack guard: the process has too many mappings; raise vm.max_map_count");
  }
  bool TryArm(const Stack& stack) override {
    return !needs_arming_ || guard_cache_.TryPin(Slab::FromStack(stack).guards(), stack.tag);
  }
  void Disarm(const Stack& stack) override {
    if (needs_arming_) GuardCache::Unpin(Slab::FromStack(stack).guards(), stack.tag);
  }
  void LimitGuards(std::size_t max_count) override { guard_cache_.SetCapacity(max_count); }

  bool ExcludeFromCoreDump(const Stack& stack, std::size_t retained_bytes) override;
  void IncludeInCoreDump(const Stack& stack) override {
    const ErrnoSaver errno_saver;
    AdvisePages(Advice::kIncludeInCoreDump, stack.bottom(), PageCeil(stack.top));
  }

 private:
  bool AddSlab(std::uint32_t size_class);
  bool ReclaimFreeStacks(std::uint32_t size_class);
  bool PrepareColdStacks(std::span<const Stack> stacks);
  void SplitIfAllowed(Slab& slab, std::uint32_t max_split_slots);
  bool SplitIfLongLived(Slab& slab);
  bool TrimSlab(Slab& slab);
  void RemoveGuards(Slab& slab, SlotSet slots);

  // Unmaps the slabs for which `is_unused`, called under the lock, is true. Returns whether there
  // were any.
  template <class Predicate>
  bool UnmapSlabsIf(Predicate is_unused);

  // Calls `visit` on each slab without the lock. The slab is pinned during the call.
  template <class Visit>
  void ForEachSlab(Visit visit);

  const bool needs_arming_ = !ProbeGuardRegions();
  GuardCache guard_cache_;

  alignas(kCacheLineSize) SpinLock lock_{LockRank::kPool};
  std::size_t in_use_count_ ABSL_GUARDED_BY(lock_) = 0;
  std::uint32_t split_slot_count_ ABSL_GUARDED_BY(lock_) = 0;
  AllSlabsList slabs_ ABSL_GUARDED_BY(lock_);
  std::array<Pool, GetSizeClass(kMaxStackLimit) + 1> pools_ ABSL_GUARDED_BY(lock_);
};

std::size_t PooledAllocator::Allocate(std::size_t limit, std::span<Stack> stacks) {
  if (limit > kMaxStackLimit) {
    errno = EINVAL;
    return 0;
  }
  if (stacks.empty()) return 0;
  const std::uint32_t size_class = GetSizeClass(limit);
  const int saved_errno = errno;
  for (;; errno = saved_errno) {
    std::size_t count = 0;
    {
      const SpinLockHolder holder(lock_);
      const std::size_t warm_count = pools_[size_class].TakeWarm(stacks);
      count = warm_count != 0 ? warm_count : pools_[size_class].TakeCold(stacks);
      in_use_count_ += count;
      if (warm_count != 0) return count;
    }
    if (count != 0) {
      if (PrepareColdStacks(stacks.first(count))) {
        errno = saved_errno;
        return count;
      }
      const SpinLockHolder holder(lock_);
      for (const Stack& stack : stacks.first(count)) {
        Slab& slab = Slab::FromStack(stack);
        slab.cold_slots.Insert(stack.tag);
        pools_[size_class].AddCold(slab);
      }
      in_use_count_ -= count;
      return 0;
    }
    if (!AddSlab(size_class) && !ReclaimFreeStacks(size_class)) {
      errno = ENOMEM;
      return 0;
    }
  }
}

// Called when no slab can be mapped. Returns whether a retry of the allocation may succeed.
bool PooledAllocator::ReclaimFreeStacks(std::uint32_t size_class) {
  // Free stacks of other size classes may occupy the address space.
  if (UnmapSlabsIf([](const Slab& slab) { return slab.CountFreeSlots() == slab.slot_count(); })) {
    return true;
  }
  for (Backoff backoff;; backoff.Pause()) {
    const SpinLockHolder holder(lock_);
    const Pool& pool = pools_[size_class];
    if (!pool.warm_slabs.empty() || !pool.cold_slabs.empty()) return true;
    if (pool.pending_operation_count == 0) return false;
  }
}

bool PooledAllocator::AddSlab(std::uint32_t size_class) {
  std::size_t bytes = 0;
  {
    const SpinLockHolder holder(lock_);
    bytes = std::clamp(pools_[size_class].reserved_bytes, kMinSlabBytes, kMaxSlabBytes);
    ++pools_[size_class].pending_operation_count;
  }
  // Near `ulimit -v` or `ulimit -d`, free slots must not take what the rest of the process needs.
  bytes = std::min(bytes, ReadRemainingAddressSpace() / 4);
  const std::size_t limit = GetSizeClassLimit(size_class);
  Slab* slab = nullptr;
  for (auto slot_count =
           std::clamp<std::uint32_t>(bytes / Slab::GetStride(limit), 1, kMaxSlabSlots);
       slab == nullptr && slot_count != 0; slot_count /= 2) {
    slab = Slab::Map(size_class, limit, slot_count);
  }
  {
    const SpinLockHolder holder(lock_);
    Pool& pool = pools_[size_class];
    --pool.pending_operation_count;
    if (slab == nullptr) return false;
    slabs_.PushFront(*slab);
    pool.AddCold(*slab);
    pool.reserved_bytes += slab->reserved_bytes();
    ++slab->pin_count;
  }
  SplitIfAllowed(*slab, kMaxEagerlySplitSlots);
  const SpinLockHolder holder(lock_);
  --slab->pin_count;
  return true;
}

bool PooledAllocator::PrepareColdStacks(std::span<const Stack> stacks) {
  if (!needs_arming_ && !InstallGuardRegions(stacks)) return false;
  for (const Stack& stack : stacks) {
    if (Slab::FromStack(stack).is_split.load(std::memory_order_relaxed)) IncludeInCoreDump(stack);
  }
  if (stacks.size() >= kMinPrefaultBatchSize) PrefaultTopPages(stacks);
  return true;
}

// Splits `slab` unless more than `max_split_slots` would then be in split slabs. The caller has
// pinned `slab`, or owns one of its slots.
void PooledAllocator::SplitIfAllowed(Slab& slab, std::uint32_t max_split_slots) {
  SlotSet cold_slots;
  {
    const SpinLockHolder holder(lock_);
    if (slab.is_split.load(std::memory_order_relaxed) ||
        split_slot_count_ + slab.slot_count() > max_split_slots) {
      return;
    }
    split_slot_count_ += slab.slot_count();
    slab.is_split.store(true, std::memory_order_relaxed);
    cold_slots = std::exchange(slab.cold_slots, {});
    ++pools_[slab.size_class()].pending_operation_count;
  }
  slab.ExcludeSlotsFromCoreDump(cold_slots);
  {
    const SpinLockHolder holder(lock_);
    Pool& pool = pools_[slab.size_class()];
    slab.cold_slots.Merge(cold_slots);
    if (!cold_slots.empty()) pool.AddCold(slab);
    --pool.pending_operation_count;
  }
  if (cold_slots.size() != slab.slot_count()) slab.ExcludeGuardsFromCoreDump();
}

// Splits a slab that is in use at two consecutive calls. Returns true at the first of them.
bool PooledAllocator::SplitIfLongLived(Slab& slab) {
  {
    const SpinLockHolder holder(lock_);
    const bool is_in_use = slab.CountFreeSlots() != slab.slot_count();
    const bool was_in_use = std::exchange(slab.was_in_use_at_trim, is_in_use);
    if (!is_in_use || slab.is_split.load(std::memory_order_relaxed)) return false;
    if (!was_in_use) return true;
  }
  SplitIfAllowed(slab, kMaxSplitSlots);
  return false;
}

bool PooledAllocator::ExcludeFromCoreDump(const Stack& stack, std::size_t retained_bytes) {
  if (retained_bytes >= stack.size) return false;
  const ErrnoSaver errno_saver;
  Slab& slab = Slab::FromStack(stack);
  SplitIfAllowed(slab, kMaxSplitSlots);
  std::byte* const end =
      retained_bytes == 0 ? PageCeil(stack.top) : PageFloor(stack.top - retained_bytes);
  return slab.is_split.load(std::memory_order_relaxed) &&
         AdvisePages(Advice::kExcludeFromCoreDump, stack.bottom(), end);
}

void PooledAllocator::Free(std::span<const Stack> stacks) {
  for (const Stack& stack : stacks) UnpoisonStack(stack);
  const SpinLockHolder holder(lock_);
  for (const Stack& stack : stacks) {
    Slab& slab = Slab::FromStack(stack);
    WEFT_CHECK(!slab.dirty_slots.contains(stack.tag));
    slab.dirty_slots.Insert(stack.tag);
    pools_[slab.size_class()].AddWarm(slab);
  }
  in_use_count_ -= stacks.size();
}

template <class Visit>
void PooledAllocator::ForEachSlab(Visit visit) {
  for (Slab* slab = nullptr;;) {
    {
      const SpinLockHolder holder(lock_);
      if (slab != nullptr) --slab->pin_count;
      slab = slab == nullptr ? slabs_.front() : AllSlabsList::Next(*slab);
      if (slab == nullptr) return;
      ++slab->pin_count;
    }
    visit(*slab);
  }
}

bool PooledAllocator::Trim() {
  const ErrnoSaver errno_saver;
  bool has_more_work = false;
  ForEachSlab([&](Slab& slab) {
    has_more_work |= TrimSlab(slab);
    has_more_work |= SplitIfLongLived(slab);
  });
  UnmapSlabsIf([](const Slab& slab) { return slab.cold_slots.size() == slab.slot_count(); });
  return has_more_work;
}

// Makes trimmed slots cold and dirty slots trimmed. Returns whether there were dirty slots.
bool PooledAllocator::TrimSlab(Slab& slab) {
  SlotSet dirty_slots;
  SlotSet trimmed_slots;
  SlotSet cold_slots;
  {
    const SpinLockHolder holder(lock_);
    dirty_slots = std::exchange(slab.dirty_slots, {});
    trimmed_slots = std::exchange(slab.trimmed_slots, {});
    if (dirty_slots.empty() && trimmed_slots.empty()) return false;
    if (!trimmed_slots.empty()) cold_slots = std::exchange(slab.cold_slots, {});
    ++pools_[slab.size_class()].pending_operation_count;
  }
  slab.ReleaseLowerPages(dirty_slots);
  RemoveGuards(slab, trimmed_slots);
  slab.ReleaseSlots(trimmed_slots, cold_slots);

  const SpinLockHolder holder(lock_);
  slab.trimmed_slots.Merge(dirty_slots);
  slab.cold_slots.Merge(trimmed_slots);
  slab.cold_slots.Merge(cold_slots);
  Pool& pool = pools_[slab.size_class()];
  if (!dirty_slots.empty()) pool.AddWarm(slab);
  if (!trimmed_slots.empty()) pool.AddCold(slab);
  --pool.pending_operation_count;
  return !dirty_slots.empty();
}

void PooledAllocator::RemoveGuards(Slab& slab, SlotSet slots) {
  while (needs_arming_ && !slots.empty()) guard_cache_.Remove(slab.guards(), slots.PopLowest());
}

template <class Predicate>
bool PooledAllocator::UnmapSlabsIf(Predicate is_unused) {
  AllSlabsList unused_slabs;
  Slab* previous = nullptr;
  // A slab can be unmapped once the iteration has moved past it.
  const auto advance_to = [&](Slab* next) {
    const SpinLockHolder holder(lock_);
    if (next != nullptr) ++next->pin_count;
    Slab* slab = std::exchange(previous, next);
    if (slab == nullptr || --slab->pin_count != 0 || !is_unused(*slab)) return;
    Pool& pool = pools_[slab->size_class()];
    pool.warm_slabs.Remove(*slab);
    pool.cold_slabs.Remove(*slab);
    pool.reserved_bytes -= slab->reserved_bytes();
    if (slab->is_split.load(std::memory_order_relaxed)) split_slot_count_ -= slab->slot_count();
    slabs_.Remove(*slab);
    unused_slabs.PushFront(*slab);
  };
  ForEachSlab([&](Slab& slab) { advance_to(&slab); });
  advance_to(nullptr);

  const bool unmapped_any = !unused_slabs.empty();
  while (Slab* slab = unused_slabs.PopFront()) {
    RemoveGuards(*slab, slab->dirty_slots);
    RemoveGuards(*slab, slab->trimmed_slots);
    slab->Unmap();
  }
  return unmapped_any;
}

void PooledAllocator::ForEachMapping(absl::FunctionRef<void(std::span<const std::byte>)> visit) {
  ForEachSlab([&](Slab& slab) { visit(slab.GetMapping()); });
}

StackStats PooledAllocator::Measure() {
  const ErrnoSaver errno_saver;
  StackStats stats;
  ForEachSlab([&](Slab& slab) {
    stats.reserved_bytes += slab.reserved_bytes();
    stats.resident_bytes += slab.MeasureResidentBytes();
  });
  const SpinLockHolder holder(lock_);
  stats.stacks_in_use = in_use_count_;
  return stats;
}

}  // namespace
}  // namespace weft::internal

std::unique_ptr<weft::StackAllocator> weft::MakePooledStackAllocator() {
  return std::make_unique<internal::PooledAllocator>();
}
