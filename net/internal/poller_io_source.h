#ifndef WEFT_NET_INTERNAL_POLLER_IO_SOURCE_H_
#define WEFT_NET_INTERNAL_POLLER_IO_SOURCE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "weft/base/atomic.h"
#include "weft/base/platform.h"
#include "weft/net/internal/fd_watcher.h"
#include "weft/net/internal/io_result.h"
#include "weft/net/internal/transfer_batcher.h"
#include "weft/netpoll/poller.h"
#include "weft/scheduler/extension/io_source.h"

namespace weft::internal {

// Connects the process's one Poller to the scheduler, as Go's netpoll does. The poller's tokens are
// Endpoints and one FdWatcher. The instance is created when a goroutine first needs it, and is
// never destroyed.
class PollerIoSource final : public IoSource {
 public:
  // Returns null if there is no instance yet. The child of a fork starts without one.
  static PollerIoSource* Find() {
    return instance_.load(std::memory_order_acquire);  // Pairs with GetOrCreate.
  }

  // Fails if the process has too few free descriptors for a poller. Call it on a goroutine, outside
  // the runtime.
  static IoResult<PollerIoSource*> GetOrCreate();

  Poller& poller() { return *poller_; }
  TransferBatcher& batcher() { return batcher_; }
  FdWatcher& fd_watcher() { return fd_watcher_; }

  // A goroutine adds a `delta` of 1 before it waits for `fd`, and of -1 afterward.
  void AdjustWaiterCount(int fd, int delta) {
    waiter_shards_[fd % waiter_shards_.size()].count.fetch_add(delta, std::memory_order_relaxed);
  }

  bool HasWaiters() const override;
  void Poll(Nanos deadline, WakeList& woken) override;
  void FlushDeferred(int processor_id, WakeList& woken) override {
    batcher_.Flush(processor_id, woken);
  }
  void Interrupt() override { poller_->Wake(); }
  void ForgetWaiters() override;

 private:
  struct alignas(kCacheLineSize) WaiterShard {
    Atomic<std::int64_t> count{0};
  };

  PollerIoSource() = default;

  static constinit Atomic<PollerIoSource*> instance_;

  const std::unique_ptr<Poller> poller_ = MakePoller();
  PollerIoSource* next_ = nullptr;  // The link in GetOrCreate's list of all instances.
  TransferBatcher batcher_{*poller_};
  FdWatcher fd_watcher_;
  // The count is sharded by descriptor, so that processors seldom write to the same cache line.
  std::array<WaiterShard, 16> waiter_shards_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_POLLER_IO_SOURCE_H_
