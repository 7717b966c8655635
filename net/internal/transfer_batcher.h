// Combines the sends and receives of one processor's goroutines into one system call.
//
// A goroutine adds its transfer to its processor's batch and parks. The scheduler flushes the batch
// when the processor has run the other goroutines of the same level. If one of them computes for
// long, sysmon flushes it. Transfers never block.

#ifndef WEFT_NET_INTERNAL_TRANSFER_BATCHER_H_
#define WEFT_NET_INTERNAL_TRANSFER_BATCHER_H_

#include <array>

#include "weft/base/atomic.h"
#include "weft/netpoll/poller.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {

class TransferBatcher {
 public:
  explicit TransferBatcher(Poller& poller);

  // Returns whether batching saves system calls with this poller and build.
  bool enabled() const { return enabled_; }

  // Runs `transfer` in a batch, or returns false if the caller should run it directly. Call it
  // outside the runtime.
  bool TryRunInBatch(Transfer& transfer);

  // Runs the transfers in a processor's batch, and adds their goroutines to `woken`. Call it inside
  // the runtime.
  void Flush(int processor_id, WakeList& woken);

  // Empties every batch. Call it while no runtime is alive.
  void DiscardAbandonedTransfers();

 private:
  struct Batch;

  static bool TryJoinBatch(RuntimeScope& scope, Batch& batch, Transfer& transfer);
  void CreateBatch(int processor_id);

  Poller& poller_;
  // Indexed by processor id. Each is set once, and lives as long as its IoBatch in the poller.
  std::array<Atomic<Batch*>, kMaxProcs> batches_{};
  bool enabled_ = false;  // Constant after construction.
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_TRANSFER_BATCHER_H_
