// Changing a goroutine's class. If the policy has no levels, the class is always kReady.

#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_CLASSIFY_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_CLASSIFY_H_

#include "weft/scheduler/internal/run_queue/policy_traits.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"

namespace weft::internal {

// Removes the boost.
inline void SetClass(Goroutine& goroutine, RunClass run_class) {
  goroutine.SetLevel(Policy::kUsesLevels ? ReplaceClass(goroutine.level(), run_class)
                                         : kDefaultLevel);
}

// Selects kWoken, or kReady if `boost` is 0.
inline void SetBoost(Goroutine& goroutine, int boost) {
  if (!Policy::kUsesLevels || boost == 0) return SetClass(goroutine, RunClass::kReady);
  goroutine.SetLevel(ReplaceClass(goroutine.level(), RunClass::kWoken), boost);
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_CLASSIFY_H_
