// Leaves the lease with the caller, since most calls return before another thread could wake,
// unless the site has blocked recently. A site's history is its penalty: the number of consecutive
// short calls after which it keeps the lease again.
#include <atomic>
#include <cstdint>
#include <memory>

#include "weft/base/clock.h"
#include "weft/syscall/handoff_policy.h"

namespace weft {
namespace {

// The approximate cost of waking another thread and reacquiring the lease afterward.
constexpr Nanos kLongCallThreshold = 20 * kMicrosecond;
// This covers the short calls between a site's long ones, and wastes few handoffs after a single
// outlier.
constexpr std::uint32_t kMaxPenalty = 4;

// All accesses are relaxed: the penalty is a hint, and a lost update costs at most one handoff.
std::uint32_t GetPenalty(const CallSite& site) {
  return site.history.load(std::memory_order_relaxed);
}

class LazyPolicy final : public HandoffPolicy {
 public:
  const char* name() const override { return "lazy"; }

  bool HandsOffAtEntry(const CallSite& site) override { return GetPenalty(site) > 0; }

  bool Retakes(const CallSite& site, Nanos age) override {
    return age >= kLongCallThreshold || GetPenalty(site) > 0;
  }

  void Record(CallSite& site, Nanos duration) override {
    const std::uint32_t old_penalty = GetPenalty(site);
    std::uint32_t new_penalty = kMaxPenalty;
    if (duration <= kLongCallThreshold) new_penalty = old_penalty > 0 ? old_penalty - 1 : 0;
    // Skipping a redundant store keeps the site's cache line shared between CPUs.
    if (new_penalty != old_penalty) site.history.store(new_penalty, std::memory_order_relaxed);
  }
};

}  // namespace

std::unique_ptr<HandoffPolicy> MakeHandoffPolicy() { return std::make_unique<LazyPolicy>(); }

}  // namespace weft
