#include "weft/netpoll/uring_poller.h"

#include <liburing.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <span>
#include <utility>

#include "weft/base/errno_saver.h"
#include "weft/base/fatal.h"

namespace weft {

class UringPoller::Batch final : public IoBatch {
 public:
  // IORING_SETUP_SUBMIT_ALL (Linux 5.18) prevents one invalid transfer from delaying the others. It
  // also excludes the early kernels that would pass a transfer to a worker thread.
  Batch() : initialized_(io_uring_queue_init(kRingSize, &ring_, IORING_SETUP_SUBMIT_ALL) == 0) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() override {
    if (initialized_) io_uring_queue_exit(&ring_);
  }

  bool batches() const override { return initialized_ && !submit_failed_; }

  void Run(std::span<Transfer* const> transfers) override {
    const internal::ErrnoSaver errno_saver;
    // For one transfer, the plain system call is faster than the ring.
    while (transfers.size() > 1 && batches()) {
      transfers = transfers.subspan(Submit(transfers.first(std::min(transfers.size(), kRingSize))));
    }
    for (Transfer* transfer : transfers) transfer->Run();
  }

  Batch* next = nullptr;

 private:
  // With this many transfers, the cost of entering the kernel is negligible.
  static constexpr std::size_t kRingSize = 128;

  // Runs a prefix of `transfers`, and returns its length.
  std::size_t Submit(std::span<Transfer* const> transfers) {
    for (Transfer* transfer : transfers) PrepareRequest(*transfer);
    const std::size_t submitted = std::max(io_uring_submit(&ring_), 0);
    // The remaining requests stay in the ring, where they are harmless if it is never entered
    // again.
    if (submitted < transfers.size()) submit_failed_ = true;
    for (std::size_t i = 0; i < submitted; ++i) ReapCompletion();
    return submitted;
  }

  void PrepareRequest(Transfer& transfer) {
    io_uring_sqe* const request = io_uring_get_sqe(&ring_);
    const std::size_t size = std::min<std::size_t>(transfer.size, INT_MAX);
    if (transfer.kind == Transfer::Kind::kSend) {
      io_uring_prep_send(request, transfer.fd, transfer.data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    } else {
      io_uring_prep_recv(request, transfer.fd, transfer.data, size, MSG_DONTWAIT);
    }
    io_uring_sqe_set_data(request, &transfer);
  }

  void ReapCompletion() {
    io_uring_cqe* completion = nullptr;
    // The completion is already queued, so this makes no system call.
    while (const int error = io_uring_wait_cqe(&ring_, &completion)) {
      if (error != -EINTR) {
        internal::Fatal("cannot get the completion of an io_uring transfer (errno %d)", -error);
      }
    }
    static_cast<Transfer*>(io_uring_cqe_get_data(completion))->result = completion->res;
    io_uring_cqe_seen(&ring_, completion);
  }

  io_uring ring_{};
  const bool initialized_;
  bool submit_failed_ = false;
};

UringPoller::~UringPoller() {
  for (Batch* batch = batch_list_.load(std::memory_order_relaxed); batch != nullptr;) {
    delete std::exchange(batch, batch->next);
  }
}

IoBatch& UringPoller::NewBatch() {
  auto* const batch = new Batch;
  batch->next = batch_list_.exchange(batch, std::memory_order_relaxed);
  return *batch;
}

}  // namespace weft
