#ifndef WEFT_SCHEDULER_INTERNAL_STATE_IO_SOURCE_H_
#define WEFT_SCHEDULER_INTERNAL_STATE_IO_SOURCE_H_

#include "weft/base/clock.h"
#include "weft/scheduler/internal/task/waiter.h"

namespace weft::internal {

// The scheduler's interface to the network poller. Its methods are called inside the runtime, on
// any of the runtime's threads, with or without a processor.
class IoSource {
 public:
  // Returns whether any goroutine may be waiting for a descriptor. If not, sysmon and idle machines
  // do not poll. A goroutine must make this true before it parks.
  virtual bool HasWaiters() const = 0;

  // Claims the sleepers whose descriptors are ready. With a `deadline` of 0 it returns at once, and
  // several threads may call it together. Otherwise it waits for an event, Interrupt or `deadline`.
  virtual void Poll(Nanos deadline, WakeList& woken) = 0;

  // Performs the transfers that goroutines on a processor have left for one system call, and claims
  // those goroutines. Several threads may call it together.
  virtual void FlushDeferred(int processor_id, WakeList& woken) = 0;

  // Ends the current or next Poll that waits.
  virtual void Interrupt() = 0;

  // Called when the runtime has ended and has abandoned every waiting goroutine.
  virtual void ForgetWaiters() = 0;

 protected:
  ~IoSource() = default;
};

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_STATE_IO_SOURCE_H_
