// The queue of dead objects whose destructors must run, and the goroutines (runners) that run them.
// A runner exits when the queue is empty, because an idle goroutine would count as a leak. Each
// cycle starts new runners, so a destructor that blocks does not delay the others.

#ifndef WEFT_GC_INTERNAL_DESTRUCTOR_QUEUE_H_
#define WEFT_GC_INTERNAL_DESTRUCTOR_QUEUE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/base/thread_annotations.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/page_vector.h"
#include "weft/base/spin_lock.h"
#include "weft/gc/internal/page_map.h"
#include "weft/scheduler/extension/current.h"

namespace weft::internal::heap {

// Each object has a sequence number, in the order in which objects are queued and dequeued.
class DestructorQueue {
 public:
  // Call it inside the runtime or during a pause.
  void AddObjects(std::span<const Slot> slots);

  // Call the remaining methods outside the runtime.

  // Starts runners for the queued objects. If no runtime is alive, the caller is the runner.
  void StartRunners();
  // Waits for the destructors that are queued or running now. If the caller is a destructor, that
  // excludes itself and every other destructor that has called this method. Returns early if no
  // destructor finishes for `progress_timeout`.
  void WaitForPending(Nanos progress_timeout);

  std::size_t queued_count() const { return queued_count_.load(std::memory_order_relaxed); }
  // Returns whether the queue is so long that allocating threads should yield to the runners.
  bool is_backlogged() const { return queued_count() >= kObjectsPerRunner; }
  std::uint64_t finished_count() const { return finished_count_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kObjectsPerRunner = 4096;

  // The state of a goroutine or plain thread that runs destructors. It is not on the goroutine's
  // stack, so that it outlives a goroutine that is abandoned.
  struct Runner {
    const Goroutine* goroutine;  // Null on a plain thread.
    const ThreadState* thread;
    IntrusiveListNode<Runner> list_node{};
    std::array<Slot, 32> batch{};
    std::uint64_t first_sequence = 0;  // The sequence number of batch[0].
    std::size_t batch_size = 0;
    std::size_t started_count = 0;
    // Whether a destructor of this batch has called WaitForPending. Guarded by `lock_`.
    bool has_waited = false;
  };
  using RunnerList = IntrusiveList<Runner, &Runner::list_node>;

  void RunDestructors();
  // Gives `runner` a new batch. If there is none, removes it from `runners_` and returns false.
  bool RefillBatch(Runner& runner);
  // Returns whether the caller of WaitForPending must wait for a runner whose batch starts below
  // `end_sequence`. If the caller is a runner, sets its `has_waited`.
  bool MustWaitForRunner(std::uint64_t end_sequence) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  // Requeues the objects whose destructors the runners of an earlier runtime had not started.
  void RequeueAbandonedBatches() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  void Enqueue(std::span<const Slot> slots) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  void Dequeue(std::span<Slot> slots) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  SpinLock lock_;
  // The last queued_count() elements are the objects that have not been dequeued.
  PageVector<Slot> queue_ ABSL_GUARDED_BY(lock_);
  std::uint64_t dequeued_count_ ABSL_GUARDED_BY(lock_) = 0;
  // Every requeued object has a sequence number below this.
  std::uint64_t requeued_end_sequence_ ABSL_GUARDED_BY(lock_) = 0;
  RunnerList runners_ ABSL_GUARDED_BY(lock_);
  // Written under `lock_`.
  Atomic<std::size_t> queued_count_{0};
  Atomic<std::uint64_t> finished_count_{0};
};

}  // namespace weft::internal::heap

#endif  // WEFT_GC_INTERNAL_DESTRUCTOR_QUEUE_H_
