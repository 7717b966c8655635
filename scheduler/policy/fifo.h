// First-in, first-out queues to build policies from.

#ifndef WEFT_SCHEDULER_POLICY_FIFO_H_
#define WEFT_SCHEDULER_POLICY_FIFO_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "weft/base/page_vector.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft {

template <std::uint32_t kCapacity>
class RingQueue {
  static_assert(std::has_single_bit(kCapacity),
                "kCapacity must be a power of two, because the indices wrap");

 public:
  void Push(Task* task) { slots_[tail_++ % kCapacity] = task; }
  Task* Pop() { return slots_[head_++ % kCapacity]; }
  const Task* Peek(std::uint32_t offset) const { return slots_[(head_ + offset) % kCapacity]; }

 private:
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::array<Task*, kCapacity> slots_{};
};

// It pushes to one array and pops from the other, and swaps them when the second is empty. Unlike a
// linked list, it moves a batch without accessing the tasks, which have left the cache by the time
// they reach the front.
class UnboundedQueue {
 public:
  void Push(Task* task) { arrays_[1 - front_array_].push_back(task); }

  Task* Pop() {
    if (pop_index_ == arrays_[front_array_].size()) [[unlikely]] {
      arrays_[front_array_].Trim();
      arrays_[front_array_].truncate(0);
      front_array_ = 1 - front_array_;
      pop_index_ = 0;
    }
    return arrays_[front_array_][pop_index_++];
  }

  // Shrinks the arrays if they have far more capacity than tasks.
  void Trim() {
    if (pop_index_ == arrays_[front_array_].size()) {
      arrays_[front_array_].truncate(0);
      pop_index_ = 0;
    }
    for (PageVector<Task*>& array : arrays_) array.Trim();
  }

 private:
  std::array<PageVector<Task*>, 2> arrays_;
  std::size_t front_array_ = 0;
  std::size_t pop_index_ = 0;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_POLICY_FIFO_H_
