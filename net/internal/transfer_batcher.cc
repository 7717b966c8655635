#include "weft/net/internal/transfer_batcher.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <utility>

#include "weft/base/spin_lock.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/world.h"

namespace weft::internal {
namespace {

// Batching pays off if goroutines do little work between transfers. A goroutine that computes for
// long delays every transfer already in the batch. So each processor has a delay budget, a token
// bucket: each transfer adds to it, and each batch subtracts the time for which it was open. The
// maximum covers the times when the kernel runs another process. After a deficit of more than
// kMaxDelayDeficit, the processor does not batch for kCooldownFactor times that deficit, which
// limits such delays to a small fraction of its time.
constexpr Nanos kDelayBudgetPerTransfer = 100 * kMicrosecond;
constexpr Nanos kMaxDelayBudget = 10 * kMillisecond;
constexpr Nanos kMaxDelayDeficit = 300 * kMicrosecond;
constexpr int kCooldownFactor = 20;
constexpr Nanos kMaxCooldown = kSecond;

}  // namespace

struct TransferBatcher::Batch {
  // The number of transfers that an io_uring ring accepts in one submission.
  static constexpr std::size_t kCapacity = 128;

  explicit Batch(IoBatch& io_batch) : io_batch(io_batch) {}

  IoBatch& io_batch;
  SpinLock lock{LockRank::kWaitQueue};
  // Guarded by `lock`. While `is_flushing`, only the flushing thread accesses the fields after it.
  bool is_flushing = false;
  std::size_t size = 0;
  std::array<Transfer*, kCapacity> transfers{};
  WakeList sleepers;
  Nanos start_time = 0;
  Nanos delay_budget = 0;
  Nanos cooldown_end_time = 0;  // No batch starts before this time.
};

TransferBatcher::TransferBatcher(Poller& poller) : poller_(poller) {
  CreateBatch(0);
  // A sanitizer must intercept each transfer in libc.
  enabled_ = !kSanitized && batches_[0].load(std::memory_order_relaxed)->io_batch.batches();
}

void TransferBatcher::CreateBatch(int processor_id) {
  auto* const batch = new Batch(poller_.NewBatch());
  Batch* expected = nullptr;
  // Release pairs with TryRunInBatch and DiscardAbandonedTransfers.
  if (!batches_[processor_id].compare_exchange_strong(expected, batch, std::memory_order_release)) {
    delete batch;
  }
}

bool TransferBatcher::TryRunInBatch(Transfer& transfer) {
  int processor_id = 0;
  {
    RuntimeScope scope(CallKind::kMayWait);
    const ThreadState& thread = scope.thread();
    // A flush accesses the goroutine's stack, so it must not be packed. Context switches are
    // expensive for a goroutine that is locked to its thread.
    if (IsPlainThread(thread) || HasPrivateStack(thread) || IsLockedToThread(thread)) {
      return false;
    }
    processor_id = GetProcessorId(thread);
    // A ring never closes its descriptor, and oversubscription may add hundreds of processors.
    if (processor_id >= Procs()) return false;
    // Acquire pairs with CreateBatch.
    if (Batch* batch = batches_[processor_id].load(std::memory_order_acquire)) {
      return TryJoinBatch(scope, *batch, transfer);
    }
  }
  CreateBatch(processor_id);
  return false;
}

bool TransferBatcher::TryJoinBatch(RuntimeScope& scope, Batch& batch, Transfer& transfer) {
  ThreadState& thread = scope.thread();
  {
    const SpinLockHolder holder(batch.lock);
    if (batch.is_flushing || batch.size == Batch::kCapacity) return false;
    if (batch.size == 0) {
      if (!HasLocalRunnable(thread) || !batch.io_batch.batches()) return false;
      batch.start_time = MonotonicNow();
      if (batch.start_time < batch.cooldown_end_time) return false;
      RequestDeferredIoFlush(thread);
    }
    batch.transfers[batch.size++] = &transfer;
    batch.sleepers.PushBack(BeginWait(thread, WaitReason::kIoWait, WaitRecords::kOnStack));
  }
  Park(scope);
  return true;
}

void TransferBatcher::Flush(int processor_id, WakeList& woken) {
  Batch& batch = *batches_[processor_id].load(std::memory_order_acquire);  // See CreateBatch.
  const Nanos now = MonotonicNow();
  {
    const SpinLockHolder holder(batch.lock);
    if (batch.size == 0 || std::exchange(batch.is_flushing, true)) return;
  }
  const Nanos added_budget = static_cast<Nanos>(batch.size) * kDelayBudgetPerTransfer;
  batch.delay_budget =
      std::min(batch.delay_budget + added_budget - (now - batch.start_time), kMaxDelayBudget);
  if (batch.delay_budget < -kMaxDelayDeficit) {
    CountHeuristic(Heuristic::kIoBatchCooldown);
    const Nanos deficit = -std::exchange(batch.delay_budget, 0);
    batch.cooldown_end_time = now + std::min(deficit * kCooldownFactor, kMaxCooldown);
  }
  batch.io_batch.Run(std::span(batch.transfers).first(batch.size));
  while (Sleeper* sleeper = batch.sleepers.PopFront()) woken.PushBack(*sleeper);
  const SpinLockHolder holder(batch.lock);
  batch.size = 0;
  batch.is_flushing = false;
}

void TransferBatcher::DiscardAbandonedTransfers() {
  for (const Atomic<Batch*>& slot : batches_) {
    if (Batch* batch = slot.load(std::memory_order_acquire)) {  // Pairs with CreateBatch.
      batch->size = 0;
      batch->sleepers = {};
    }
  }
}

}  // namespace weft::internal
