#include "weft/stack/internal/guard_cache.h"

#include <sys/mman.h>

#include "weft/base/errno_saver.h"
#include "weft/stack/internal/virtual_memory.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

// A failed eviction reads every guard's state, which takes less time than this many installations.
constexpr int kInstallationsPerFailedEviction = 64;

// Changes the protection of the guards in [first, last), and of the stacks between them.
bool ProtectGuards(int protection, const GuardCache::Group& group, std::uint32_t first,
                   std::uint32_t last) {
  const ErrnoSaver errno_saver;
  return ProtectPages(protection, group.GetStackBottom(last - 1) - kStackGuardSize,
                      group.GetStackBottom(first));
}

}  // namespace

bool GuardCache::TryInstall(Group& group, std::uint32_t index) {
  const SpinLockHolder holder(lock_);
  if ((group.states[index].load(std::memory_order_relaxed) & kInstalled) != 0) return true;
  if (eviction_backoff_ != 0) {
    --eviction_backoff_;
  } else if (!EvictBelow(capacity_)) {
    eviction_backoff_ = kInstallationsPerFailedEviction;
  }
  // mprotect fails if the rest of the program has exhausted the mappings.
  while (!ProtectGuards(PROT_NONE, group, index, index + 1)) {
    if (!EvictBelow(installed_count_)) return false;
  }
  ++installed_count_;
  if (group.installed_count++ == 0) {
    groups_.PushBack(group);
    ++group_count_;
  }
  // Pairs with TryPin.
  group.states[index].fetch_or(kInstalled | kReferenced, std::memory_order_release);
  return true;
}

bool GuardCache::EvictBelow(std::size_t count) {
  // The first two passes clear kReferenced and evict unpinned guards. The third pass ignores that
  // flag.
  for (int pass = 0; pass < 3; ++pass) {
    for (std::size_t remaining = group_count_; remaining != 0 && installed_count_ >= count;
         --remaining) {
      Group& group = *groups_.PopFront();
      groups_.PushBack(group);
      EvictFromGroup(group, /*skips_referenced=*/pass < 2);
    }
  }
  return installed_count_ < count;
}

void GuardCache::EvictFromGroup(Group& group, bool skips_referenced) {
  for (std::uint32_t first = 0, last = 0; first < group.size; first = ++last) {
    while (last < group.size && TryMarkEvicted(group.states[last], skips_referenced)) ++last;
    if (last == first) continue;
    ProtectGuards(PROT_READ | PROT_WRITE, group, first, last);
    RecordRemoval(group, last - first);
  }
}

bool GuardCache::TryMarkEvicted(Atomic<std::uint16_t>& state, bool skips_referenced) {
  std::uint16_t expected = state.load(std::memory_order_relaxed);
  if (expected == 0 || expected >= kPinIncrement) return false;
  const std::uint16_t desired = skips_referenced && expected != kInstalled ? kInstalled : 0;
  // Acquire pairs with Unpin.
  return state.compare_exchange_strong(expected, desired, std::memory_order_acquire) &&
         desired == 0;
}

void GuardCache::Remove(Group& group, std::uint32_t index) {
  {
    const SpinLockHolder holder(lock_);
    if ((group.states[index].exchange(0, std::memory_order_relaxed) & kInstalled) == 0) return;
    RecordRemoval(group, 1);
  }
  ProtectGuards(PROT_READ | PROT_WRITE, group, index, index + 1);
}

void GuardCache::SetCapacity(std::size_t capacity) {
  const SpinLockHolder holder(lock_);
  capacity_ = capacity;
  EvictBelow(capacity);
}

void GuardCache::RecordRemoval(Group& group, std::uint32_t count) {
  installed_count_ -= count;
  group.installed_count -= count;
  if (group.installed_count != 0) return;
  groups_.Remove(group);
  --group_count_;
}

}  // namespace weft::internal
