#include "weft/scheduler/internal/state/arming_allocator.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "weft/base/lock_rank.h"
#include "weft/base/process_limits.h"
#include "weft/base/sanitizer.h"
#include "weft/base/spin_lock.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/status.h"
#include "weft/scheduler/internal/task/suspend_parked.h"
#include "weft/stack/allocator.h"
#include "weft/stack/stack.h"

namespace weft::internal {
namespace {

// This many goroutines share one HeavyFence.
constexpr std::size_t kDisarmBatchSize = 256;

constexpr std::size_t kMinGuardLimit = 4 * kDisarmBatchSize;

// The result is only a hint unless `goroutine` is suspended.
bool IsParkedAndArmed(const Goroutine& goroutine) {
  const Status status = goroutine.status();
  return (status == Status::kWaiting || status == Status::kRunnable) && goroutine.has_run() &&
         !goroutine.HasFlags(Goroutine::kDisarmed);
}

class ArmingAllocator final : public StackAllocator {
 public:
  ArmingAllocator(std::unique_ptr<StackAllocator> base, GoroutinePool* goroutines)
      : base_(std::move(base)), goroutines_(goroutines) {
    LimitGuards(ComputeGuardLimit(/*thread_count=*/0));
  }

  std::size_t Allocate(std::size_t limit, std::span<Stack> stacks) override {
    const std::size_t count = base_->Allocate(limit, stacks);
    ArmAll(stacks.first(count));
    return count;
  }
  void Free(std::span<const Stack> stacks) override {
    DisarmAll(stacks);
    base_->Free(stacks);
  }
  void Arm(const Stack& stack) override { ArmAll({&stack, 1}); }
  void Disarm(const Stack& stack) override { DisarmAll({&stack, 1}); }
  void LimitGuards(std::size_t max_count) override {
    const SpinLockHolder holder(lock_);
    SetGuardLimit(max_count);
  }

  const char* name() const override { return base_->name(); }
  bool Trim() override { return base_->Trim(); }
  StackStats Measure() override { return base_->Measure(); }
  void ForEachMapping(absl::FunctionRef<void(std::span<const std::byte>)> visit) override {
    base_->ForEachMapping(visit);
  }
  bool needs_arming() const override { return true; }
  bool ExcludeFromCoreDump(const Stack& stack, std::size_t retained_bytes) override {
    return base_->ExcludeFromCoreDump(stack, retained_bytes);
  }
  void IncludeInCoreDump(const Stack& stack) override { base_->IncludeInCoreDump(stack); }

 private:
  std::size_t armed_count() const { return armed_count_.load(std::memory_order_relaxed); }

  void ArmAll(std::span<const Stack> stacks) {
    if (armed_count_.fetch_add(stacks.size(), std::memory_order_relaxed) >
        disarm_threshold_.load(std::memory_order_relaxed)) {
      const SpinLockHolder holder(lock_);
      if (armed_count() > disarm_threshold_.load(std::memory_order_relaxed)) DisarmExcess();
    }
    for (const Stack& stack : stacks) {
      if (base_->TryArm(stack)) continue;
      // The rest of the program uses more mappings than ComputeGuardLimit has left for it.
      const SpinLockHolder holder(lock_);
      feasible_guard_count_ = std::min(feasible_guard_count_, armed_count() * 3 / 4);
      SetGuardLimit(guard_limit_);
      base_->Arm(stack);
    }
  }

  void DisarmAll(std::span<const Stack> stacks) {
    for (const Stack& stack : stacks) base_->Disarm(stack);
    armed_count_.fetch_sub(stacks.size(), std::memory_order_relaxed);
  }

  void SetGuardLimit(std::size_t max_count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    guard_limit_ = std::min(max_count, feasible_guard_count_);
    DisarmExcess();
    base_->LimitGuards(guard_limit_);
  }

  // An eighth of the guards are left to stacks that are disarmed or free, so that `base_` can
  // remove guards in runs.
  void DisarmExcess() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    const std::size_t max_armed_count = guard_limit_ * 7 / 8;
    const ScopedTsanIgnoreAccesses tsan_ignore;  // Suspension orders the accesses to goroutines.
    // The search makes at most one pass, from where the previous one stopped.
    const Goroutine* first_record = nullptr;
    std::size_t batch_size = 0;
    while (armed_count() > max_armed_count) {
      const std::span<Goroutine> records = goroutines_->GetNextBlock(cursor_);
      if (records.data() == first_record) break;
      if (first_record == nullptr) first_record = records.data();
      for (Goroutine& goroutine : records) {
        if (IsParkedAndArmed(goroutine)) batch_[batch_size++] = &goroutine;
      }
      if (batch_size + records.size() > batch_.size()) DisarmBatch(std::exchange(batch_size, 0));
    }
    if (batch_size != 0) DisarmBatch(batch_size);
    // If too few goroutines are parked, the next search waits for another batch to be armed.
    const std::size_t count = armed_count();
    disarm_threshold_.store(count > max_armed_count ? count + kDisarmBatchSize : max_armed_count,
                            std::memory_order_relaxed);
  }

  void DisarmBatch(std::size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    WithParkedSuspended(std::span(batch_).first(size), [this](std::span<Goroutine* const> parked) {
      for (Goroutine* goroutine : parked) {
        // A library that knows a stack's bounds may have protected part of it, which removing a run
        // of guards would undo.
        const GoroutineColdData* const cold_data = goroutine->cold_data;
        if (cold_data != nullptr && cold_data->stack_bounds_exposed) continue;
        if (!IsParkedAndArmed(*goroutine)) continue;
        Disarm(GetInnermostStack(*goroutine));
        goroutine->SetFlags(Goroutine::kDisarmed);
      }
    });
  }

  const std::unique_ptr<StackAllocator> base_;
  GoroutinePool* const goroutines_;
  // These two only decide when to disarm, so their accesses are relaxed.
  std::atomic<std::size_t> armed_count_{0};
  std::atomic<std::size_t> disarm_threshold_{0};  // Written under `lock_`.

  // Held across system calls. A thread that waits for it cannot arm more stacks meanwhile.
  SpinLock lock_{LockRank::kPool};
  std::size_t guard_limit_ ABSL_GUARDED_BY(lock_) = 0;
  std::size_t feasible_guard_count_ ABSL_GUARDED_BY(lock_) = SIZE_MAX;
  GoroutinePool::Cursor cursor_ ABSL_GUARDED_BY(lock_) = nullptr;
  // It is a member because WithStack allocates when the caller's stack is nearly full.
  std::array<Goroutine*, kDisarmBatchSize> batch_ ABSL_GUARDED_BY(lock_);
};

}  // namespace

std::unique_ptr<StackAllocator> MakeArmingAllocator(std::unique_ptr<StackAllocator> allocator,
                                                    GoroutinePool* goroutines) {
  if (!allocator->needs_arming()) return allocator;
  return std::make_unique<ArmingAllocator>(std::move(allocator), goroutines);
}

// Guards and machines share three quarters of the mappings. A machine's stack and signal stack use
// as many as two guards.
std::size_t ComputeGuardLimit(std::size_t thread_count) {
  const std::size_t share = ReadMaxMapCount() * 3 / 8;
  return std::max(share - std::min(share, 2 * thread_count), kMinGuardLimit);
}

}  // namespace weft::internal
