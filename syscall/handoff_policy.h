#ifndef WEFT_SYSCALL_HANDOFF_POLICY_H_
#define WEFT_SYSCALL_HANDOFF_POLICY_H_

#include <memory>

#include "weft/base/clock.h"
#include "weft/syscall/call.h"

namespace weft {

// Decides when a thread in a blocking call gives up its lease. Every method is thread-safe, fast
// and lock-free.
class HandoffPolicy {
 public:
  virtual ~HandoffPolicy() = default;

  virtual const char* name() const = 0;
  // Returns whether to hand off the lease before the call starts, even if no work is waiting for
  // it.
  virtual bool HandsOffAtEntry(const CallSite& site) = 0;
  // Returns whether a monitor should revoke the lease of a call that it has observed for `age`, and
  // that has work queued behind it.
  virtual bool Retakes(const CallSite& site, Nanos age) = 0;
  // Records that a call with work queued behind it took `duration`.
  virtual void Record(CallSite& site, Nanos duration) = 0;
};

// Defined by the implementation that the program links.
std::unique_ptr<HandoffPolicy> MakeHandoffPolicy();

}  // namespace weft

#endif  // WEFT_SYSCALL_HANDOFF_POLICY_H_
