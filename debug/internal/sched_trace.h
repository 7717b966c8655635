#ifndef WEFT_DEBUG_INTERNAL_SCHED_TRACE_H_
#define WEFT_DEBUG_INTERNAL_SCHED_TRACE_H_

#include "weft/base/clock.h"

namespace weft::internal {

// Implements WEFT_DEBUG=schedtrace: prints a line about the scheduler to standard error once in
// each period. Only sysmon uses it.
class SchedTrace {
 public:
  constexpr SchedTrace() = default;
  // A `period` of 0 disables printing.
  SchedTrace(Nanos now, Nanos period)
      : start_time_(now), period_(period), next_print_time_(period == 0 ? kNever : now) {}

  Nanos next_print_time() const { return next_print_time_; }
  void PrintIfDue(Nanos now);

 private:
  Nanos start_time_ = 0;
  Nanos period_ = 0;
  Nanos next_print_time_ = kNever;
};

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_SCHED_TRACE_H_
