// A Preempter that never interrupts and installs no signal handler. A thread stops only where it
// reads its request flags.
#include <memory>

#include "weft/preempt/preempter.h"

namespace weft {
namespace {

class CooperativeTarget final : public PreemptTarget {
 public:
  void InterruptWhenRunning() override {}
  void InterruptNow() override {}
};

class CooperativePreempter final : public Preempter {
 public:
  const char* name() const override { return "cooperative"; }
  bool interrupts() const override { return false; }
  std::unique_ptr<PreemptTarget> Attach(InterruptHandler& /*handler*/) override {
    return std::make_unique<CooperativeTarget>();
  }
};

}  // namespace

std::unique_ptr<Preempter> MakePreempter() { return std::make_unique<CooperativePreempter>(); }

}  // namespace weft
