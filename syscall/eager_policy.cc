// Hands off the lease before every blocking call. Queued work never waits for a monitor, but every
// short call pays for waking a thread.
#include <memory>

#include "weft/base/clock.h"
#include "weft/syscall/handoff_policy.h"

namespace weft {
namespace {

class EagerPolicy final : public HandoffPolicy {
 public:
  const char* name() const override { return "eager"; }
  bool HandsOffAtEntry(const CallSite& /*site*/) override { return true; }
  bool Retakes(const CallSite& /*site*/, Nanos /*age*/) override { return true; }
  void Record(CallSite& /*site*/, Nanos /*duration*/) override {}
};

}  // namespace

std::unique_ptr<HandoffPolicy> MakeHandoffPolicy() { return std::make_unique<EagerPolicy>(); }

}  // namespace weft
