#include "weft/scheduler/internal/monitor/priority_inheritance.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/clock.h"
#include "weft/scheduler/internal/core/handoff.h"
#include "weft/scheduler/internal/instrumentation/metrics.h"
#include "weft/scheduler/internal/run_queue/classify.h"
#include "weft/scheduler/internal/state/priority_donors.h"
#include "weft/scheduler/internal/state/scheduler.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/level.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/waiter.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

// These bound the work of one tick. Later ticks visit the other donors.
constexpr std::uint32_t kMaxDonorsPerTick = 256;
constexpr std::size_t kMaxPromotionsPerTick = 16;

struct Promotion {
  const Goroutine* goroutine;
  Level level;
};

}  // namespace

void PriorityInheritance::RunTick(Scheduler& scheduler, Nanos now) {
  if (scheduler.donors.empty() || now < next_scan_time_) return;

  std::array<Promotion, kMaxPromotionsPerTick> storage;
  std::span<Promotion> promotions(storage.data(), 0);
  const auto find_promotion = [&](const Goroutine& goroutine) -> Promotion* {
    const auto found = std::ranges::find(promotions, &goroutine, &Promotion::goroutine);
    return found == promotions.end() ? nullptr : &*found;
  };
  Level most_urgent = kLevelCount - 1;
  scheduler.donors.VisitNext(kMaxDonorsPerTick, [&](const PriorityDonor& donor) {
    const Goroutine* const blocker = donor.get_blocker();
    if (blocker == nullptr || blocker->level() <= donor.level) return;
    if (const Status status = blocker->status();
        status != Status::kRunnable && status != Status::kPreempted)
      return;
    // The blocker will wake the donor, so it must not queue behind a backlog of ready goroutines.
    const Level level = ReplaceClass(donor.level, RunClass::kWoken);
    if (Promotion* promotion = find_promotion(*blocker)) {
      promotion->level = std::min(promotion->level, level);
    } else if (promotions.size() < storage.size()) {
      promotions = {storage.data(), promotions.size() + 1};
      promotions.back() = {blocker, level};
    }
    most_urgent = std::min(most_urgent, level);
  });
  if (promotions.empty()) return;

  WakeList removed = scheduler.processors.RemoveQueuedIf(
      kAllLevels & ~GetMoreUrgentLevels(most_urgent + 1),
      [&](const Goroutine& goroutine) { return find_promotion(goroutine) != nullptr; });
  while (auto* goroutine = static_cast<Goroutine*>(removed.PopFront())) {
    CountHeuristic(Heuristic::kPriorityInheritance);
    SetBoost(*goroutine, 1);  // Only a goroutine of class kWoken may use a reserve thread.
    scheduler.global_queue.Push(find_promotion(*goroutine)->level, *goroutine);
  }
  RecheckIdleWork();  // The scan has hidden goroutines from the machines.
  next_scan_time_ = now + ((MonotonicNow() - now) * kQueueScanDelayFactor);
}

}  // namespace weft::internal
