// A Poller that uses epoll for readiness and io_uring for batches.
//
// A pending io_uring request belongs to the thread that submitted it: its completion interrupts
// that thread's other system calls, and the thread's exit cancels it. The ring is therefore given
// only MSG_DONTWAIT transfers, which complete before io_uring_enter returns. Closing a ring also
// interrupts, once, each live thread that used it, so batches live as long as the poller.
#ifndef WEFT_NETPOLL_URING_POLLER_H_
#define WEFT_NETPOLL_URING_POLLER_H_

#include <atomic>

#include "weft/netpoll/epoll_poller.h"
#include "weft/netpoll/io_batch.h"

namespace weft {

// If io_uring is denied, at startup or later, a batch makes one system call for each transfer.
class UringPoller final : public EpollPoller {
 public:
  UringPoller() = default;
  ~UringPoller() override;

  const char* name() const override { return "uring"; }
  IoBatch& NewBatch() override;

 private:
  class Batch;

  // A stack of all batches. Any thread pushes, and only the destructor traverses it.
  std::atomic<Batch*> batch_list_{nullptr};
};

}  // namespace weft

#endif  // WEFT_NETPOLL_URING_POLLER_H_
