// A Poller that uses edge-triggered epoll.
//
// Every event and every poll acquires its epoll instance's lock, so on a large machine the
// descriptors are sharded across several instances. A thread then waits on all of them with ppoll.
// Nesting them in another instance would again make every event acquire one lock.
//
// Wake writes to an eventfd, the only level-triggered descriptor. It stays ready until a blocking
// poll reads it, so a non-blocking poll cannot consume a wake-up that was meant for a sleeping
// thread. `wake_pending_` skips the write while an earlier one is unread. The reader clears the
// flag after reading, so a Wake that finds it set is satisfied by that reader's return.
#ifndef WEFT_NETPOLL_EPOLL_POLLER_H_
#define WEFT_NETPOLL_EPOLL_POLLER_H_

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <span>

#include "weft/base/platform.h"
#include "weft/netpoll/poll_record_table.h"
#include "weft/netpoll/poller.h"

namespace weft {

class EpollPoller : public Poller {
 public:
  // Creates one epoll instance for every eight CPUs that the calling thread may use.
  EpollPoller();
  explicit EpollPoller(std::size_t instance_count);
  ~EpollPoller() override;

  const char* name() const override { return "epoll"; }
  [[nodiscard]] int Add(int fd, void* token) override;
  void Remove(int fd) override;
  [[nodiscard]] std::size_t Poll(std::span<PollEvent> events, Nanos deadline) override;
  void Wake() override;
  IoBatch& NewBatch() override { return sequential_batch_; }

 private:
  // Runs each transfer with its own system call. It has no state, so all callers share one.
  class SequentialBatch final : public IoBatch {
   public:
    bool batches() const override { return false; }
    void Run(std::span<Transfer* const> transfers) override {
      for (Transfer* transfer : transfers) transfer->Run();
    }
  };

  // A poll makes one system call for each instance.
  static constexpr std::size_t kMaxInstances = kMostDescriptors - 1;

  int GetEpollFd(int fd) const { return epoll_fds_[fd % instance_count_]; }
  // These return the number of events that they store in `buffer`.
  std::size_t Wait(std::span<epoll_event> buffer, Nanos timeout);
  std::size_t PollAllInstances(std::span<epoll_event> buffer) const;
  void ConsumeWake();

  const std::size_t instance_count_;
  std::array<int, kMaxInstances> epoll_fds_{};  // Constant after construction.
  const int wake_fd_;
  internal::PollRecordTable records_;
  SequentialBatch sequential_batch_;
  std::atomic<bool> pwait2_unavailable_{false};  // Any thread may set it.
  alignas(internal::kCacheLineSize) std::atomic<bool> wake_pending_{false};
};

}  // namespace weft

#endif  // WEFT_NETPOLL_EPOLL_POLLER_H_
