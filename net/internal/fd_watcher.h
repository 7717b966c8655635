// Readiness of descriptors that this package does not own.
//
// Their owner may close one and reuse its number at any time between two waits, and a Conn may have
// it in the poller already. So they are in a second epoll instance, which is itself one descriptor
// of the poller. Its entries are one-shot and level-triggered. A wait arms the entry with
// EPOLL_CTL_MOD, which also reports the present state, and never deletes it. The kernel deletes an
// entry with its file, so ENOENT means that the number refers to a file that has yet to be added.
//
//   sleeper                                      poller
//   lock the bucket; arm; link; unlock           (the entry fires, and is disarmed)
//   lock the wait; is_notified ? return : park   lock the bucket; notify and unlink the matching
//   lock the bucket; unlink; unlock              watches; arm for the others; unlock
//
// A watch is therefore linked only while its entry is armed or its event is being delivered. The
// poller accesses a wait only under a bucket's lock, so the sleeper may free it after unlinking.

#ifndef WEFT_NET_INTERNAL_FD_WATCHER_H_
#define WEFT_NET_INTERNAL_FD_WATCHER_H_

#include <poll.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "absl/base/thread_annotations.h"
#include "absl/container/fixed_array.h"
#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/spin_lock.h"
#include "weft/net/internal/io_result.h"
#include "weft/netpoll/poller.h"
#include "weft/sync/internal/cancellable_wait.h"

namespace weft::internal {

class FdWatcher {
 public:
  struct Wait;

  // One wait's interest in one descriptor. The lock of the descriptor's bucket guards `node`.
  struct Watch {
    IntrusiveListNode<Watch> node{};
    Wait* wait = nullptr;
    int fd = -1;
    std::uint32_t events = 0;
  };

  // The poller accesses a Wait while the sleeper's stack may be packed, so put it on the heap.
  struct Wait {
    explicit Wait(std::span<const pollfd> fds);

    absl::FixedArray<Watch, 2> watches;
    WaitQueueLock lock;
    // Guarded by `lock`.
    WaitQueue queue;
    bool is_notified = false;
  };

  // Adds the epoll instance to `poller`, with this object as its token, unless that has been done.
  // Call it outside the runtime, before Register.
  IoResult<> EnsureOpen(Poller& poller);

  // Call the rest inside the runtime.

  // Makes an event of one of its descriptors notify `wait`. Call Unregister even after a failure.
  IoResult<> Register(Wait& wait);
  void Unregister(Wait& wait);

  // Notifies the waits that have an event, and adds their sleepers to `woken`.
  void DeliverEvents(WakeList& woken);

 private:
  using WatchList = IntrusiveList<Watch, &Watch::node>;

  struct Bucket {
    SpinLock lock{LockRank::kWaitQueue};  // Acquired before the lock of a Wait.
    WatchList watches ABSL_GUARDED_BY(lock);
  };

  // With ten thousand waits, a bucket has ten watches.
  static constexpr std::size_t kBucketCount = 1024;

  Bucket& GetBucket(int fd) { return buckets_[fd % kBucketCount]; }
  // Arms the entry of `fd` for all of its watches in `watches`, if it has any.
  IoResult<> ArmEntry(const WatchList& watches, int fd);
  // Notifies and unlinks the watches of `fd` that one of the epoll events in `ready` satisfies.
  static void NotifyWatches(WatchList& watches, int fd, std::uint32_t ready, WakeList& woken);

  std::mutex open_mutex_;
  Atomic<int> epoll_fd_{-1};  // Set once, under `open_mutex_`.
  std::array<Bucket, kBucketCount> buckets_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_INTERNAL_FD_WATCHER_H_
