#ifndef WEFT_SCHEDULER_INTERNAL_STATE_PRIORITY_DONORS_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_PRIORITY_DONORS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock_rank.h"
#include "weft/base/single_writer.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

// A waiting goroutine that lends its level to the goroutine that it waits for.
struct PriorityDonor {
  // Returns the goroutine that must run before the donor can, or null. Sysmon calls it, and takes
  // the result as a hint.
  absl::FunctionRef<const Goroutine*()> get_blocker;
  Level level = kDefaultLevel;
  IntrusiveListNode<PriorityDonor> node{};
};

// Thread-safe.
class PriorityDonors {
 public:
  // It is a hint.
  bool empty() const { return size_.load(std::memory_order_relaxed) == 0; }

  void Add(PriorityDonor& donor) {
    const SpinLockHolder holder(lock_);
    donors_.PushBack(donor);
    AddSingleWriter(size_);
  }

  void Remove(PriorityDonor& donor) {
    const SpinLockHolder holder(lock_);
    donors_.Remove(donor);
    AddSingleWriter(size_, -1);
  }

  // Forgets the donors that a runtime has abandoned.
  void Clear() {
    const SpinLockHolder holder(lock_);
    donors_ = {};
    size_.store(0, std::memory_order_relaxed);
  }

  // Visits up to `max_count` donors, continuing after those of the last call.
  template <class F>
  void VisitNext(std::uint32_t max_count, F visit) {
    const SpinLockHolder holder(lock_);
    for (auto count = std::min(size_.load(std::memory_order_relaxed), max_count); count > 0;
         --count) {
      PriorityDonor& donor = *donors_.PopFront();
      donors_.PushBack(donor);
      visit(std::as_const(donor));
    }
  }

 private:
  SpinLock lock_{LockRank::kPool};
  IntrusiveList<PriorityDonor, &PriorityDonor::node> donors_ ABSL_GUARDED_BY(lock_);
  Atomic<std::uint32_t> size_{0};  // Written under `lock_`.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_PRIORITY_DONORS_H_
