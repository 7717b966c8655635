#ifndef WEFT_SCHEDULER_INTERNAL_TASK_LAZY_TASK_H_
#define WEFT_SCHEDULER_INTERNAL_TASK_LAZY_TASK_H_

#include "weft/scheduler/internal/task/goroutine.h"
#include "weft/scheduler/internal/task/inherited_values.h"

namespace weft::internal {

// Work that its parent goroutine offers to other processors, and otherwise runs as a plain function
// call. It becomes a goroutine only if the scheduler dequeues it. It lives in the parent's frame.
struct LazyTask {
  // Returns a runnable goroutine for the task. Called inside the runtime, under the lock of a local
  // run queue.
  Goroutine& (*create_goroutine)(LazyTask& task);
  const Goroutine* parent;
  const InheritedValues* inherited;  // Holds a reference, which passes to the goroutine.
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_TASK_LAZY_TASK_H_
