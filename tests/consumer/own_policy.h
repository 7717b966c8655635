#ifndef WEFT_TESTS_CONSUMER_OWN_POLICY_H_
#define WEFT_TESTS_CONSUMER_OWN_POLICY_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <span>

#include "weft/scheduler/policy/fifo.h"
#include "weft/scheduler/policy/queue_policy.h"

// Work stealing with short rings and no runnext. A thief takes one task from the longest queue.
struct ShortRings {
  static constexpr const char* kName = "short_rings";
  static constexpr std::uint32_t kLocalCapacity = 8;
  static constexpr bool kRunNext = false;

  struct Local : weft::RingQueue<kLocalCapacity> {
    weft::Task* Steal() {
      ++stolen_count;
      return Pop();
    }
  };
  using Shared = weft::UnboundedQueue;

  static std::uint32_t ChooseVictim(std::span<const std::uint32_t> lengths, std::uint32_t) {
    ++victim_choice_count;
    return std::ranges::max_element(lengths) - lengths.begin();
  }

  static std::uint32_t GetStealCount(std::uint32_t) {
    ++steal_size_choice_count;
    return 1;
  }

  static void OnTaskRan(weft::Task&, std::chrono::nanoseconds run_time) {
    total_run_nanos += run_time.count();
  }

  static inline std::atomic<int> stolen_count = 0;
  static inline std::atomic<int> victim_choice_count = 0;
  static inline std::atomic<int> steal_size_choice_count = 0;
  static inline std::atomic<std::int64_t> total_run_nanos = 0;
};

struct InvalidPolicy {
  static constexpr const char* kName = "invalid";
};

#endif  // WEFT_TESTS_CONSUMER_OWN_POLICY_H_
