#include "weft/sync/internal/parallel_loop.h"

#include <algorithm>
#include <cstdint>

#include "weft/base/clock.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/world.h"
#include "weft/sync/context.h"

namespace weft::internal {
namespace {

// A part costs about 100 ns, for a fork and two clock reads.
constexpr Nanos kTargetPartTime = 20 * kMicrosecond;

// One measurement is a poor predictor of many iterations.
constexpr std::uint64_t kMaxGrainGrowth = 8;

// A part cannot be divided once it has begun, and its iterations may turn out to be slow. So each
// processor gets many parts, or a few if many would be smaller than kSmallGrain.
constexpr std::uint64_t kManyParts = 32;
constexpr std::uint64_t kFewParts = 4;
constexpr std::uint64_t kSmallGrain = 256;

// A simulation makes every part a goroutine, and may divide the whole range before any part runs.
constexpr std::uint64_t kMaxSimulatedParts = 1024;

std::uint64_t ComputeInitialGrain(std::uint64_t iteration_count) {
  return GetCurrentSimulator() == nullptr ? 1 : 1 + ((iteration_count - 1) / kMaxSimulatedParts);
}

std::uint64_t ComputeMaxGrain(std::uint64_t iteration_count) {
  const std::uint64_t share = iteration_count / std::max(Procs(), 1);
  return std::max({share / kManyParts, std::min(share / kFewParts, kSmallGrain), std::uint64_t{1}});
}

}  // namespace

LoopControl::LoopControl(const Context* context, std::uint64_t iteration_count)
    : context_(context),
      initial_grain_(ComputeInitialGrain(iteration_count)),
      max_grain_(ComputeMaxGrain(iteration_count)) {}

std::uint64_t LoopControl::ComputeGrain(std::uint64_t count, Nanos elapsed) const {
  const double factor = std::min<double>(
      kTargetPartTime / std::max(static_cast<double>(elapsed), 1.0), kMaxGrainGrowth);
  return std::clamp<std::uint64_t>(static_cast<std::uint64_t>(static_cast<double>(count) * factor),
                                   1, max_grain_);
}

bool LoopControl::CheckContext() {
  if (!context_->done()) return false;
  failure_.Record(context_->status());
  return true;
}

}  // namespace weft::internal
