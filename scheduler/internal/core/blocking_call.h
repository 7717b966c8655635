// Calls that may block their thread, and that tell the scheduler so: weft::Blocking and the wrapped
// libc functions.

#ifndef WEFT_SCHEDULER_INTERNAL_CORE_BLOCKING_CALL_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_BLOCKING_CALL_H_

#include "weft/base/clock.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/syscall/call.h"

namespace weft::internal {

// Marks a blocking call, for a scope. Inside another, or on a plain thread, it only pins the
// thread.
class ScopedBlockingCall {
 public:
  explicit ScopedBlockingCall(CallSite& site);
  ScopedBlockingCall(const ScopedBlockingCall&) = delete;
  ScopedBlockingCall& operator=(const ScopedBlockingCall&) = delete;
  ~ScopedBlockingCall();

 private:
  Machine* machine_ = nullptr;
  Nanos start_time_ = 0;  // 0 if the call is not being timed.
};

// Returns the listener that makes each wrapped libc call a blocking call, during which a world stop
// need not signal the thread.
CallListener& GetCallListener();

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_BLOCKING_CALL_H_
