#ifndef WEFT_SCHEDULER_BLOCKING_H_
#define WEFT_SCHEDULER_BLOCKING_H_

#include <type_traits>

#include "weft/scheduler/extension/blocking_call.h"
#include "weft/scheduler/preemption.h"  // IWYU pragma: export
#include "weft/syscall/call.h"

namespace weft {

// Returns `f()`, a call that may block its thread, and lets other goroutines use the processor
// meanwhile. The runtime detects blocked threads without this; it only makes the handoff faster.
// The caller stays on its thread.
template <class F>
std::invoke_result_t<F&> Blocking(F f) {
  static constinit CallSite site;
  const internal::ScopedBlockingCall call(site);
  return f();
}

}  // namespace weft

#endif  // WEFT_SCHEDULER_BLOCKING_H_
