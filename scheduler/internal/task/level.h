// Scheduling levels. Each runnable goroutine is queued at one level, which combines its priority
// with its class. A lower number is more urgent. core/select_level.cc has the scheduling rule.

#ifndef WEFT_SCHEDULER_INTERNAL_TASK_LEVEL_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_LEVEL_H_

#include <bit>
#include <cstdint>
#include <utility>

#include "weft/scheduler/go_options.h"

namespace weft::internal {

enum class RunClass : std::uint8_t {
  kWoken,  // An event has woken it, directly or through a few other goroutines.
  kReady,  // It is new, has yielded, or was woken by a goroutine that no event has woken lately.
  kBatch,  // It has used up a time slice.
};

using Level = std::uint8_t;
// Bit N stands for level N.
using LevelMask = std::uint32_t;

inline constexpr int kClassCount = 3;
inline constexpr int kPriorityCount = 3;
inline constexpr int kLevelCount = kPriorityCount * kClassCount;

// `priority` must not be kInherit.
constexpr Level MakeLevel(Priority priority, RunClass run_class) {
  const int index = std::to_underlying(priority) - std::to_underlying(Priority::kHigh);
  return (index * kClassCount) + std::to_underlying(run_class);
}
constexpr int GetPriorityIndex(Level level) { return level / kClassCount; }
constexpr Priority ToPriority(Level level) {
  return static_cast<Priority>(GetPriorityIndex(level) + std::to_underlying(Priority::kHigh));
}
constexpr RunClass GetClass(Level level) { return static_cast<RunClass>(level % kClassCount); }
constexpr Level ReplaceClass(Level level, RunClass run_class) {
  return (GetPriorityIndex(level) * kClassCount) + std::to_underlying(run_class);
}

inline constexpr Level kDefaultLevel = MakeLevel(Priority::kNormal, RunClass::kReady);

constexpr LevelMask ToMask(Level level) { return LevelMask{1} << level; }
constexpr LevelMask GetMoreUrgentLevels(Level level) { return ToMask(level) - 1; }
// `levels` must not be empty.
constexpr Level GetMostUrgent(LevelMask levels) { return std::countr_zero(levels); }

inline constexpr LevelMask kAllLevels = GetMoreUrgentLevels(kLevelCount);
inline constexpr LevelMask kWokenLevels = 0b001'001'001;

// Visits `levels`, the most urgent first.
template <class F>
constexpr void ForEachLevel(LevelMask levels, F visit) {
  for (; levels != 0; levels &= levels - 1) visit(GetMostUrgent(levels));
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_LEVEL_H_
