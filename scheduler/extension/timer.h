// Starting and stopping the runtime's timers. Call these inside the runtime, and never two at once
// for the same timer.

#ifndef WEFT_SCHEDULER_EXTENSION_TIMER_H_
#define WEFT_SCHEDULER_EXTENSION_TIMER_H_

#include "weft/base/clock.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/task/timer_entry.h"  // IWYU pragma: export

namespace weft::internal {

// `timer` must not be pending. Returns false if no runtime is alive to fire it. A runtime stops its
// timers when it ends.
[[nodiscard]] bool StartTimer(ThreadState& thread, TimerEntry& timer, Nanos expiry_time);

// Returns whether `timer` was pending. Afterwards its callback is not running, and will not run.
bool StopTimer(ThreadState& thread, TimerEntry& timer);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_EXTENSION_TIMER_H_
