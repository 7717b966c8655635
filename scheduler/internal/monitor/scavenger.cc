#include "weft/scheduler/internal/monitor/scavenger.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/internal/tuning.h"

namespace weft::internal {
namespace {

constinit std::array<std::atomic<PeriodicTask>, 8> periodic_tasks{};

}  // namespace

void AddPeriodicTask(PeriodicTask task) {
  WEFT_CHECK(std::ranges::any_of(periodic_tasks, [task](std::atomic<PeriodicTask>& slot) {
    PeriodicTask existing = nullptr;
    return slot.compare_exchange_strong(existing, task) || existing == task;
  }));
}

void Scavenger::Run() {
  while (!stop_request_.Sleep(MonotonicNow() + kScavengerInterval)) {
    // If this consumes the notification from Stop, the loop continues and sees `stop_request_`.
    bool has_more_work = activity_.Sleep(/*deadline=*/0);
    for (const std::atomic<PeriodicTask>& slot : periodic_tasks) {
      if (const PeriodicTask task = slot.load()) has_more_work |= task(MonotonicNow());
    }
    if (!has_more_work) activity_.Sleep();
  }
}

void Scavenger::Stop() {
  stop_request_.Wake();
  activity_.Wake();
}

}  // namespace weft::internal
