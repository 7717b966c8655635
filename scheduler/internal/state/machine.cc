#include "weft/scheduler/internal/state/machine.h"

#include <cxxabi.h>

#include <cerrno>
#include <csignal>

#include "absl/base/dynamic_annotations.h"
#include "weft/base/thread_state.h"
#include "weft/gc_stw/participant.h"
#include "weft/scheduler/internal/instrumentation/tsan.h"

namespace weft::internal {

Machine::Machine()
    : Participant(CurrentThread()),
      errno_location(&errno),
      exception_globals(abi::__cxa_get_globals()),
      lease(CurrentThread()) {
  sigaltstack(nullptr, &signal_stack);
  TsanIgnoreThreadLocals();
  // Goroutines read this object, and no annotated edge orders them after the thread's start.
  ABSL_ANNOTATE_BENIGN_RACE_SIZED(this, sizeof(Machine), "machine");
}

}  // namespace weft::internal
