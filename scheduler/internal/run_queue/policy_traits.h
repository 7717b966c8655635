// The selected queue policy, with a default for each of its optional members.
// policy/queue_policy.h describes them.

#ifndef WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_POLICY_TRAITS_H_
#define WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_POLICY_TRAITS_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>

#include "weft/scheduler/policy/queue_policy.h"
#include "weft/selected_queue_policy.h"  // IWYU pragma: export

namespace weft::internal {

struct Policy {
  using Selected = SelectedQueuePolicy;
  using Local = Selected::Local;
  using Shared = Selected::Shared;
  static constexpr const char* kName = Selected::kName;
  static constexpr std::uint32_t kLocalCapacity = Selected::kLocalCapacity;
  static constexpr bool kRunNext = Selected::kRunNext;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name
#define WEFT_OPTIONAL_CONSTANT(Type, name, default_value) \
  static constexpr Type name = []<class P = Selected> {   \
    if constexpr (requires { P::name; }) {                \
      return P::name;                                     \
    } else {                                              \
      return default_value;                               \
    }                                                     \
  }()
  // NOLINTEND(bugprone-macro-parentheses)
  WEFT_OPTIONAL_CONSTANT(std::uint32_t, kProcsPerShard, 0);
  WEFT_OPTIONAL_CONSTANT(std::uint32_t, kSharedPopInterval, 0);
  WEFT_OPTIONAL_CONSTANT(bool, kUsesLevels, false);
  WEFT_OPTIONAL_CONSTANT(bool, kWakeupsPreempt, true);
  WEFT_OPTIONAL_CONSTANT(bool, kRunsNewestChildFirst, false);
  WEFT_OPTIONAL_CONSTANT(bool, kYieldsToShared, false);
#undef WEFT_OPTIONAL_CONSTANT

  static constexpr bool kChoosesVictim = ChoosesVictim<Selected>;
  static constexpr bool kObservesRunTime = ObservesRunTime<Selected>;

  template <class Queue>
  static Task* Steal(Queue& queue) {
    if constexpr (requires { queue.Steal(); }) {
      return queue.Steal();
    } else {
      return queue.Pop();
    }
  }

  // `length` is not 0.
  template <class P = Selected>
  static std::uint32_t GetStealCount(std::uint32_t length) {
    if constexpr (requires { P::GetStealCount(length); }) {
      return std::clamp<std::uint32_t>(P::GetStealCount(length), 1, length);
    } else {
      return (length + 1) / 2;
    }
  }

  template <class P = Selected>
  static std::uint32_t ChooseVictim(std::span<const std::uint32_t> lengths, std::uint32_t random) {
    if constexpr (ChoosesVictim<P>) return P::ChooseVictim(lengths, random);
    return random;
  }

  template <class P = Selected>
  static void OnTaskRan(Task& task, std::chrono::nanoseconds run_time) {
    if constexpr (ObservesRunTime<P>) P::OnTaskRan(task, run_time);
  }
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_RUN_QUEUE_POLICY_TRAITS_H_
