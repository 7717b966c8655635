// Priority inheritance, for a primitive that knows which goroutine its waiters depend on.

#ifndef WEFT_SCHEDULER_EXTENSION_PRIORITY_H_
#define WEFT_SCHEDULER_EXTENSION_PRIORITY_H_

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/state/priority_donors.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"  // IWYU pragma: export

namespace weft::internal {

// Whether the selected queue policy uses GoOptions::priority.
inline constexpr bool kHasPriorities = Policy::kUsesLevels;

// Returns whether a goroutine at `blocker_level` could delay `waiter` for long, because it has a
// lower priority or has become batch.
inline bool ShouldDonatePriority(const Goroutine& waiter, Level blocker_level) {
  return blocker_level > ReplaceClass(waiter.level(), RunClass::kReady);
}

// For a scope, the goroutine that `get_blocker` returns runs at no less urgent a level than the
// calling goroutine. Create and destroy it inside the runtime, and wait with WaitRecords::kOnStack.
class ScopedPriorityDonation {
 public:
  ScopedPriorityDonation(const Goroutine& self, absl::FunctionRef<const Goroutine*()> get_blocker)
      : donor_{get_blocker, std::min(self.level(), ReplaceClass(self.level(), RunClass::kReady))} {
    GetScheduler().donors.Add(donor_);
  }
  ScopedPriorityDonation(const ScopedPriorityDonation&) = delete;
  ScopedPriorityDonation& operator=(const ScopedPriorityDonation&) = delete;
  ~ScopedPriorityDonation() { GetScheduler().donors.Remove(donor_); }

 private:
  PriorityDonor donor_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_PRIORITY_H_
