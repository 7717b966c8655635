// The counters behind weft::ReadStats. They cover the life of the process. Any thread may read or
// update them with relaxed ordering, and none is updated on a fast path.

#ifndef WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_METRICS_H_
#define WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_METRICS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/platform.h"

namespace weft::internal {

inline void IncrementCounter(Atomic<std::int64_t>& counter, std::int64_t amount = 1) {
  counter.fetch_add(amount, std::memory_order_relaxed);
}

// Counts durations in power-of-two buckets from 128 ns to 17 s. The last bucket is unbounded.
struct DurationHistogram {
  static constexpr int kBucketCount = 29;
  static constexpr int kFirstBucketBits = 7;

  static constexpr Nanos GetUpperBound(int bucket) {
    return bucket == kBucketCount - 1 ? kNever : Nanos{1} << (kFirstBucketBits + bucket);
  }

  void Record(Nanos duration) {
    const std::uint64_t exclusive = std::max<Nanos>(duration - 1, 0);
    const int bucket = std::bit_width(exclusive >> kFirstBucketBits);
    IncrementCounter(buckets[std::min(bucket, kBucketCount - 1)]);
    IncrementCounter(sum, duration);
  }

  std::array<Atomic<std::int64_t>, kBucketCount> buckets{};
  Atomic<Nanos> sum{0};
};

// The scheduler's heuristics. Each is counted when it acts.
enum class Heuristic : std::uint8_t {
  kWakeupPreemption,
  kEarlyDemotion,
  kExtendedSlice,
  kGuaranteedTurn,
  kChainLimit,
  kQueueExchange,
  kBalancingSteal,
  kStealBackoff,
  kEagerWakeup,
  kChildAging,
  kSpawnThrottle,
  kPriorityInheritance,
  kReserveThread,
  kExtraProcessor,
  kIoBatchCooldown,
};

inline constexpr auto kHeuristicNames = std::to_array<std::string_view>({
    "wakeup_preemption",
    "early_demotion",
    "extended_slice",
    "guaranteed_turn",
    "chain_limit",
    "queue_exchange",
    "balancing_steal",
    "steal_backoff",
    "eager_wakeup",
    "child_aging",
    "spawn_throttle",
    "priority_inheritance",
    "reserve_thread",
    "extra_processor",
    "io_batch_cooldown",
});
static_assert(kHeuristicNames.size() == std::to_underlying(Heuristic::kIoBatchCooldown) + 1);

// A metric that a package above the scheduler publishes.
struct CustomMetric {
  const char* name;  // The Prometheus name without "weft_". A counter's name ends in "_total".
  const char* help;
  double (*read)();  // Called outside the runtime, on any goroutine or thread.
  const CustomMetric* next = nullptr;
};

struct alignas(kCacheLineSize) Metrics {
  // Call this once for each `metric`, which must never be destroyed.
  void Register(CustomMetric& metric) {
    metric.next = custom_metrics.load(std::memory_order_relaxed);
    while (!custom_metrics.compare_exchange_weak(metric.next, &metric, std::memory_order_release)) {
    }
  }

  Atomic<std::int64_t> steals{0};
  Atomic<std::int64_t> preemptions{0};
  Atomic<std::int64_t> handoffs{0};
  std::array<Atomic<std::int64_t>, kHeuristicNames.size()> heuristics{};
  DurationHistogram scheduling_latency;  // Sampled; see core/wake.cc.
  DurationHistogram stop_pauses;
  Atomic<const CustomMetric*> custom_metrics{nullptr};  // An acquire load pairs with Register.
};

extern constinit Metrics metrics;

inline void CountHeuristic(Heuristic heuristic) {
  IncrementCounter(metrics.heuristics[std::to_underlying(heuristic)]);
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_METRICS_H_
