// Lists the threads of the process. Nothing here calls malloc.

#ifndef WEFT_DEBUG_INTERNAL_THREADS_H_
#define WEFT_DEBUG_INTERNAL_THREADS_H_

#include <sys/types.h>

#include "absl/functional/function_ref.h"

namespace weft::internal {

struct RuntimeThread {
  pid_t id;
  const void* stack_top;  // The stack below this address holds only the runtime's frames.
};

// Each of the runtime's threads calls these, outside the runtime.
void RegisterRuntimeThread(const void* stack_top);
void UnregisterRuntimeThread();

bool IsRuntimeThread(pid_t thread_id);

// `visit` is called inside the runtime, and must take no lock.
void ForEachRuntimeThread(absl::FunctionRef<void(const RuntimeThread&)> visit);

// Visits every thread. Returns false, with errno set, if /proc/self/task cannot be read.
bool ForEachThreadId(absl::FunctionRef<void(pid_t)> visit);

bool IsThreadAlive(pid_t thread_id);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_THREADS_H_
