#include "weft/gc/internal/pacer.h"

#include <algorithm>

#include "weft/gc/internal/layout.h"

namespace weft::internal::heap {
namespace {

// A smaller heap grows as if it had this size, because its cycles would otherwise be too frequent.
constexpr double kMinBaseBytes = 8 << 20;
// The fraction of the heap's growth that lies between the trigger and the goal (the runway). A
// larger one would cause fewer assists, but keep the write barrier enabled for longer.
constexpr double kRunwayFraction = 0.125;
// The memory limit counts whole spans, so objects cannot use all of it.
constexpr double kUsableLimitFraction = 0.85;
constexpr double kMinGrowthBytes = 4 * kPageBytes;
// When marking is behind, one assist does at most this multiple of its proportional work.
constexpr double kMaxAssistFactor = 2;

}  // namespace

void Pacer::Configure(const gc::Settings& settings) {
  const SpinLockHolder holder(lock_);
  settings_ = settings;
  UpdateTriggerAndGoal();
}

gc::Settings Pacer::settings() {
  const SpinLockHolder holder(lock_);
  return settings_;
}

void Pacer::UpdateTriggerAndGoal() {
  double growth = kHeapBytes;
  if (settings_.growth_percent != gc::Settings::kOff) {
    const double base = std::max<double>(live_bytes_ + stack_bytes_, kMinBaseBytes);
    growth = std::min(growth, base * settings_.growth_percent / 100);
  }
  // Near the memory limit the goal may exceed it, and then reaching the limit starts a collection.
  const double headroom =
      (kUsableLimitFraction * static_cast<double>(settings_.memory_limit)) - live_bytes_;
  growth = std::max(std::min(growth, std::max(headroom, live_bytes_ / 16.0)), kMinGrowthBytes);
  const std::int64_t origin = freed_bytes_ + live_bytes_;
  goal_.store(origin + static_cast<std::int64_t>(growth), std::memory_order_relaxed);
  trigger_.store(origin + static_cast<std::int64_t>(growth * (1 - kRunwayFraction)),
                 std::memory_order_relaxed);
}

void Pacer::StartMarking() {
  const SpinLockHolder holder(lock_);
  allocated_bytes_at_start_ = allocated_bytes();
  scan_work_.store(0, std::memory_order_relaxed);
}

void Pacer::FinishMarking(std::int64_t marked_bytes, std::int64_t stack_bytes) {
  const SpinLockHolder holder(lock_);
  // `marked_bytes` may be too high, because two markers that race both count the object.
  live_bytes_ = std::min(marked_bytes, allocated_bytes_at_start_ - freed_bytes_);
  freed_bytes_ = allocated_bytes_at_start_ - live_bytes_;
  stack_bytes_ = stack_bytes;
  last_scan_work_ = scan_work();
  UpdateTriggerAndGoal();
}

std::int64_t Pacer::ComputeAssistWork(std::int64_t bytes) {
  const SpinLockHolder holder(lock_);
  const double runway = std::max<double>(
      goal_.load(std::memory_order_relaxed) - allocated_bytes_at_start_, kPageBytes);
  // After this cycle has done the previous cycle's work, assume that every object is live.
  const double expected_work =
      scan_work() < last_scan_work_
          ? last_scan_work_
          : std::max(scan_work(), allocated_bytes_at_start_ - freed_bytes_ + stack_bytes_);
  const double work_per_byte = std::max(expected_work / runway, 1.0);
  const double max_work = kMaxAssistFactor * work_per_byte * bytes;
  const double debt =
      reached_goal()
          ? max_work
          : (work_per_byte * (allocated_bytes() - allocated_bytes_at_start_)) - scan_work();
  return static_cast<std::int64_t>(std::clamp(debt, 0.0, std::min<double>(max_work, kHeapBytes)));
}

void Pacer::FillStats(gc::Stats& stats) {
  const SpinLockHolder holder(lock_);
  stats.allocated_bytes = allocated_bytes();
  stats.heap_bytes = stats.allocated_bytes - freed_bytes_;
  stats.live_bytes = live_bytes_;
  stats.goal_bytes = goal_.load(std::memory_order_relaxed) - freed_bytes_;
}

}  // namespace weft::internal::heap
