// Stack guards for kernels without guard regions.
//
// On such a kernel a guard is an mprotect range, which uses two of the process's 65,530 mappings.
// Only recently used stacks therefore keep their guards, and the clock algorithm selects which to
// evict. Each guard has one atomic word:
//
//   to run on the stack              to evict its guard, under the lock
//   add a pin, read kInstalled       swap the word from exactly kInstalled to 0
//
// The compare-and-swap fails if the guard is pinned. A later Pin finds kInstalled clear, and waits
// for the lock to install the guard again.
#ifndef WEFT_STACK_INTERNAL_GUARD_CACHE_H_
#define WEFT_STACK_INTERNAL_GUARD_CACHE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "weft/base/intrusive_list.h"
#include "weft/base/spin_lock.h"

namespace weft::internal {

class GuardCache {
 public:
  // The guards use a quarter of the default vm.max_map_count, which leaves enough mappings for the
  // stacks of 10,000 threads.
  static constexpr std::size_t kDefaultCapacity = 8192;

  static constexpr std::uint32_t kMaxGroupSize = 512;

  // The guards of adjacent stacks, in descending address order. The clock hand visits a whole group
  // at a time, so that one system call removes a run of guards. Its address must not change.
  struct Group {
    std::byte* GetStackBottom(std::uint32_t index) const { return first_bottom - (index * stride); }

    std::byte* const first_bottom;
    const std::size_t stride;
    const std::uint32_t size;
    // The cache's lock guards these two.
    std::uint32_t installed_count = 0;
    IntrusiveListNode<Group> node{};
    // Each has the flags, with the pin count in the higher bits. Any thread may change them.
    std::array<Atomic<std::uint16_t>, kMaxGroupSize> states{};
  };

  // Guards the kStackGuardSize bytes below a stack until Unpin. Returns false if the process has no
  // mappings left for that, and every other guard is pinned.
  [[nodiscard]] bool TryPin(Group& group, std::uint32_t index) {
    // Acquire pairs with the release in TryInstall.
    const std::uint16_t state =
        group.states[index].fetch_add(kPinIncrement, std::memory_order_acquire);
    if ((state & kReferenced) != 0) return true;
    if ((state & kInstalled) != 0) {
      group.states[index].fetch_or(kReferenced, std::memory_order_relaxed);
    } else if (!TryInstall(group, index)) {
      Unpin(group, index);
      return false;
    }
    return true;
  }

  static void Unpin(Group& group, std::uint32_t index) {
    // Pairs with the compare-and-swap in TryMarkEvicted.
    group.states[index].fetch_sub(kPinIncrement, std::memory_order_release);
  }

  // Removes the guard, if any, of a stack that no other thread can access.
  void Remove(Group& group, std::uint32_t index);

  // Sets how many guards the cache keeps unless more are pinned, and evicts the excess.
  void SetCapacity(std::size_t capacity);

 private:
  static constexpr std::uint16_t kInstalled = 1;
  // The guard is installed, and was pinned since the clock hand last passed it.
  static constexpr std::uint16_t kReferenced = 2;
  static constexpr std::uint16_t kPinIncrement = 4;

  static bool TryMarkEvicted(Atomic<std::uint16_t>& state, bool skips_referenced);

  bool TryInstall(Group& group, std::uint32_t index);
  // Evicts until fewer than `count` guards remain. Returns false if too many are pinned for that.
  bool EvictBelow(std::size_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  void EvictFromGroup(Group& group, bool skips_referenced) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  void RecordRemoval(Group& group, std::uint32_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  // Held across mprotect, which the kernel serializes anyway.
  SpinLock lock_;
  // The groups that have an installed guard. The clock hand is at the front.
  IntrusiveList<Group, &Group::node> groups_ ABSL_GUARDED_BY(lock_);
  std::size_t group_count_ ABSL_GUARDED_BY(lock_) = 0;
  std::size_t installed_count_ ABSL_GUARDED_BY(lock_) = 0;
  std::size_t capacity_ ABSL_GUARDED_BY(lock_) = kDefaultCapacity;
  // After a failed eviction, the number of guards to install before the next attempt.
  int eviction_backoff_ ABSL_GUARDED_BY(lock_) = 0;
};

}  // namespace weft::internal

#endif  // WEFT_STACK_INTERNAL_GUARD_CACHE_H_
