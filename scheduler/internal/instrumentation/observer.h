// Callbacks through which packages above the scheduler follow a runtime's lifecycle.

#ifndef WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_OBSERVER_H_
#define WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_OBSERVER_H_

#include "weft/base/clock.h"

namespace weft::internal {

struct Observer {
  // A second copy of weft that binds to the first one's symbols must not replace its callbacks.
  bool is_installed = false;

  // Called on the thread that starts a runtime, before the runtime has threads or signal handlers.
  // `caller_waits` is true if that thread will only wait for the runtime to end.
  void (*on_start)(bool caller_waits) = [](bool) {};

  // Called first and last on each of a runtime's threads. The stack below `stack_top` holds only
  // the runtime's frames.
  void (*on_thread_start)(bool is_machine, const void* stack_top) = [](bool, const void*) {};
  void (*on_thread_exit)() = [] {};

  // Called on sysmon at each tick.
  void (*on_tick)(Nanos now) = [](Nanos) {};

  // Called on sysmon, which counts as stopped meanwhile, when every processor is idle. Returns the
  // time of the next call if no processor is used before then, or kNever.
  Nanos (*on_idle)() = [] { return kNever; };

  // Called on the process's only thread when it waits for a WaitGroup after a runtime has abandoned
  // goroutines.
  void (*on_abandoned_wait)() = [] {};

  // Called on the main goroutine before weft::Main ends the process.
  void (*on_exit)() = [] {};
};

// Written only before the first runtime starts.
extern constinit Observer observer;

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_OBSERVER_H_
