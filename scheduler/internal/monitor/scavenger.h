// Slow maintenance, on a thread of its own so that it never delays sysmon.

#ifndef WEFT_SCHEDULER_INTERNAL_MONITOR_SCAVENGER_H_
#define WEFT_SCHEDULER_INTERNAL_MONITOR_SCAVENGER_H_

#include "weft/base/clock.h"
#include "weft/base/note.h"

namespace weft::internal {

// Runs at each kScavengerInterval while a runtime is busy, on a plain thread that world stops do
// not affect. Returns whether it must run again even if the runtime stays idle.
using PeriodicTask = bool (*)(Nanos now);

// Adds `task` to every current and future runtime. Any thread may call it at any time.
void AddPeriodicTask(PeriodicTask task);

class Scavenger {
 public:
  // The body of the thread. Returns after Stop.
  void Run();
  void Stop();

  // Tells the scavenger that the runtime is busy.
  void NotifyActivity() { activity_.Wake(); }

 private:
  Note activity_;
  Note stop_request_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_MONITOR_SCAVENGER_H_
