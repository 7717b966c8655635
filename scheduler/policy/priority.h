#ifndef WEFT_SCHEDULER_POLICY_PRIORITY_H_
#define WEFT_SCHEDULER_POLICY_PRIORITY_H_

#include <algorithm>
#include <cstdint>
#include <functional>

#include "weft/base/page_vector.h"
#include "weft/scheduler/policy/fifo.h"
#include "weft/scheduler/policy/queue_policy.h"

namespace weft {

// Tasks with a higher hint go first, and equal hints go in order of arrival. A task is overtaken
// only by tasks that arrive within kPushesPerPriorityLevel pushes for each unit of difference
// between their hints, so no task starves.
class AgingPriorityQueue {
 public:
  static constexpr std::int64_t kPushesPerPriorityLevel = 4096;

  void Push(Task* task) {
    heap_.push_back(
        {.virtual_deadline = push_count_++ - (task->hint * kPushesPerPriorityLevel), .task = task});
    std::ranges::push_heap(heap_, std::greater(), &Entry::virtual_deadline);
  }

  Task* Pop() {
    std::ranges::pop_heap(heap_, std::greater(), &Entry::virtual_deadline);
    Task* const task = heap_.back().task;
    heap_.pop_back();
    heap_.Trim();
    return task;
  }

  void Trim() { heap_.Trim(); }

 private:
  struct Entry {
    std::int64_t virtual_deadline;
    Task* task;
  };

  std::int64_t push_count_ = 0;
  PageVector<Entry> heap_;
};

// GoOptions::hint is a priority. There is one queue, so that the order holds across processors.
struct PriorityPolicy {
  static constexpr const char* kName = "priority";
  static constexpr std::uint32_t kLocalCapacity = 0;
  static constexpr bool kRunNext = false;
  using Local = RingQueue<1>;
  using Shared = AgingPriorityQueue;
};

}  // namespace weft

#endif  // WEFT_SCHEDULER_POLICY_PRIORITY_H_
