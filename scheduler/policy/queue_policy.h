// The component that decides the order in which runnable goroutines run.
//
// A policy is two containers: a Local queue for each processor, and a Shared one that is the global
// queue. The scheduler does the locking. It moves half of a full local queue to the global queue,
// refills an empty one from the global queue, and steals half of another processor's, all through
// Push and Pop.

#ifndef WEFT_SCHEDULER_POLICY_QUEUE_POLICY_H_
#define WEFT_SCHEDULER_POLICY_QUEUE_POLICY_H_

#include <chrono>
#include <concepts>
#include <cstdint>
#include <span>

namespace weft {

// The part of a goroutine that a policy sees.
struct Task {
  // The policy may use `link` while it holds the task. Only the policy writes `scratch`, which
  // keeps its value when the task's record is reused.
  Task* link = nullptr;
  std::int32_t scratch = 0;
  // The value of GoOptions::hint.
  std::int32_t hint = 0;
};

// A queue must eventually return every task, however many more are pushed. It runs inside the
// runtime, so it must not call malloc or take a lock; weft/base/page_vector.h provides memory. A
// local queue may also have `const Task* Peek(n)`, which predicts the result of Pop after `n` other
// pops. A shared queue may also have `void Trim()`, which is called periodically to release memory.
template <class Queue>
concept TaskQueue = std::default_initializable<Queue> && requires(Queue queue, Task* task) {
  queue.Push(task);
  // The scheduler never pops an empty queue.
  { queue.Pop() } -> std::same_as<Task*>;
};

template <class Policy>
concept QueuePolicy =
    TaskQueue<typename Policy::Local> && TaskQueue<typename Policy::Shared> && requires {
      { Policy::kName } -> std::convertible_to<const char*>;
      // The maximum number of tasks in a Local queue. With 0, all tasks go through Shared.
      { Policy::kLocalCapacity } -> std::convertible_to<std::uint32_t>;
      // Whether a goroutine that was just woken or started runs next, ahead of the queues.
      { Policy::kRunNext } -> std::convertible_to<bool>;
    };

// A policy may also define any of these constants. Each is shown with its default.
//
//   // If not 0, each group of this many processors has its own Shared and its own lock. The
//   // shared tasks then have no total order.
//   std::uint32_t kProcsPerShard = 0;
//
//   // If not 0, a processor that has local work takes one shared task after this many local ones.
//   // Otherwise it exchanges batches, so that tasks run in about their order of arrival.
//   std::uint32_t kSharedPopInterval = 0;
//
//   // Whether the scheduler sorts tasks by GoOptions::priority and by why they are runnable, and
//   // keeps a Local and a Shared for each such level.
//   bool kUsesLevels = false;
//
//   // Without levels: whether a timer or a descriptor interrupts a task that runs for long.
//   bool kWakeupsPreempt = true;
//
//   // Whether tasks that a task starts run newest first, so that recursion unfolds depth first and
//   // a task that joins its child can call it. They reach Local only if they wait for long.
//   bool kRunsNewestChildFirst = false;
//
//   // Whether a task that yields goes to Shared.
//   bool kYieldsToShared = false;
//
// It may define these functions too. They have the same restrictions as a TaskQueue.
//
//   // A member of Local. Returns the task that a thief takes, in place of Pop.
//   Task* Steal();
//
//   // Returns how many tasks a thief takes from a Local that holds `length`. The default is half.
//   static std::uint32_t GetStealCount(std::uint32_t length);

// ChooseVictim returns the index of the processor that a thief tries first, given the number of
// tasks that each has. The default is `random`, modulo the number of processors.
template <class Policy>
concept ChoosesVictim = requires(std::span<const std::uint32_t> lengths, std::uint32_t random) {
  { Policy::ChooseVictim(lengths, random) } -> std::convertible_to<std::uint32_t>;
};

// OnTaskRan is called when a task waits, yields or is preempted, before it is pushed again. It
// costs two clock reads for each context switch.
template <class Policy>
concept ObservesRunTime =
    requires(Task& task, std::chrono::nanoseconds run_time) { Policy::OnTaskRan(task, run_time); };

}  // namespace weft

#endif  // WEFT_SCHEDULER_POLICY_QUEUE_POLICY_H_
