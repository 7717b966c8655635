// Starting goroutines, and the operations of a goroutine on itself. All of them also work on a
// plain thread, which is any thread that the runtime did not start.

#ifndef WEFT_SCHEDULER_GO_H_
#define WEFT_SCHEDULER_GO_H_

#include <cstdint>

#include "weft/base/platform.h"
#include "weft/base/time.h"  // IWYU pragma: export
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/park.h"
#include "weft/scheduler/extension/spawn.h"
#include "weft/scheduler/go_options.h"  // IWYU pragma: export

namespace weft {

// Runs `f`, which may be move-only, as a new goroutine. It never waits. It is a fatal error to call
// it with no runtime alive, or for an exception to leave `f`. It does not compile if `f` returns
// a Status, which would be lost.
template <class F>
WEFT_ALWAYS_INLINE void Go(F f) {
  internal::Spawn(nullptr, f);
}
template <class F>
WEFT_ALWAYS_INLINE void Go(const GoOptions& options, F f) {
  internal::Spawn(&options, f);
}

// Lets other goroutines run. It counts as a wait: the caller may continue on another thread.
WEFT_ALWAYS_INLINE void Yield() {
  internal::RuntimeScope scope(internal::CallKind::kMayWait);
  scope.Switch(internal::PrepareToYield(scope.thread()));
}

// Waits for at least `duration`. It returns at once if `duration` is zero or negative.
void Sleep(AnyDuration duration);

// Returns the time on the steady clock, or the virtual time in a simulation.
inline Time Now() { return internal::ToTime(internal::RuntimeNow()); }

// Returns the number of goroutines that have started and not ended, or 0 with no runtime alive.
std::int64_t NumGoroutines();

// Returns the calling goroutine's id, or 0 on a plain thread. Ids are unique within one runtime,
// whose first goroutine is 1.
std::uint64_t GoroutineId();

// Returns the calling goroutine's priority, or kNormal on a plain thread.
Priority GetPriority();

}  // namespace weft

#endif  // WEFT_SCHEDULER_GO_H_
