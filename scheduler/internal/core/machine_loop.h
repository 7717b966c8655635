#ifndef WEFT_SCHEDULER_INTERNAL_CORE_MACHINE_LOOP_H_
#define WEFT_SCHEDULER_INTERNAL_CORE_MACHINE_LOOP_H_

#include <memory>

#include "weft/preempt/preempter.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/stack/overflow.h"
#include "weft/stack/stack.h"

namespace weft::internal {

// Makes the calling thread a machine for a scope: gives it a signal stack, attaches it to the
// preempter, and makes it a participant in world stops. The machine starts and must end in the safe
// state. The caller sets ThreadState::worker and adds the machine to the IdleSet.
class ScopedMachine {
 public:
  ScopedMachine();
  ScopedMachine(const ScopedMachine&) = delete;
  ScopedMachine& operator=(const ScopedMachine&) = delete;
  ~ScopedMachine();

  auto& machine(this auto& self) { return self.machine_; }

 private:
  const SignalStack signal_stack_;
  const std::unique_ptr<PreemptTarget> preempt_target_;
  Machine machine_;
};

// The body of a machine's thread, which IdleSet::Locked::ReserveMachine has counted. Returns when
// the machine has retired or the runtime has ended. If the result is not empty, it is the stack of
// a goroutine that ended with the thread. The caller must free it after the thread has exited.
Stack RunMachine(int id);

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_CORE_MACHINE_LOOP_H_
