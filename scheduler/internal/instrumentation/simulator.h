// The hooks through which //testing runs the scheduler deterministically.
//
// A simulation is a runtime with one machine: the calling thread, which runs the simulator's loop.
// kSimulated stays set in that thread's request flags, so every runtime call reaches ServeRequests.
// Its processor always has a check requested, so every switch returns to the loop. The fast paths
// test both conditions anyway, so the hooks cost nothing.

#ifndef WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_SIMULATOR_H_
#define WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_SIMULATOR_H_

#include <atomic>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/thread_state.h"

namespace weft::internal {

// A bit of ThreadState::request_flags, distinct from those in state/machine.h.
inline constexpr std::uint32_t kSimulated = ThreadState::kFirstUserBit << 8;

// Only the simulated thread calls these methods.
class Simulator {
 public:
  // Called when a goroutine has entered the runtime, or has started or woken another goroutine. It
  // holds no runtime lock. Other goroutines may run before this returns.
  virtual void OnSwitchPoint() = 0;

  // Returns the virtual time. Called inside or outside the runtime.
  virtual Nanos Now() = 0;

  // Set by ScopedNoSwitchPoints. It is atomic so that ThreadSanitizer reports no race.
  Atomic<bool> switch_points_disabled{false};

 protected:
  ~Simulator() = default;
};

// Null unless a simulation is running. Accesses are relaxed: other threads only test it for null.
extern constinit Atomic<Simulator*> active_simulator;

// Returns null on every thread except that of a simulation.
inline Simulator* GetCurrentSimulator() {
  Simulator* simulator = active_simulator.load(std::memory_order_relaxed);
  return simulator != nullptr && CurrentThread().HasRequestFlags(kSimulated) ? simulator : nullptr;
}

// Returns the time on the clock that timers, deadlines and weft::Now use.
inline Nanos RuntimeNow() {
  Simulator* simulator = GetCurrentSimulator();
  return simulator == nullptr ? MonotonicNow() : simulator->Now();
}

// Lets a goroutine that has just become runnable overtake the caller, as it can on real threads.
inline void OfferSimulatedSwitch() {
  if (Simulator* simulator = GetCurrentSimulator()) simulator->OnSwitchPoint();
}

// Disables switch points for a scope that does not wait. Use it where the number of runtime calls
// depends on state left by earlier simulations; otherwise a seed would not replay in isolation.
class ScopedNoSwitchPoints {
 public:
  ScopedNoSwitchPoints() { SetDisabled(true); }
  ScopedNoSwitchPoints(const ScopedNoSwitchPoints&) = delete;
  ScopedNoSwitchPoints& operator=(const ScopedNoSwitchPoints&) = delete;
  ~ScopedNoSwitchPoints() { SetDisabled(false); }

 private:
  static void SetDisabled(bool disabled) {
    if (Simulator* simulator = GetCurrentSimulator()) {
      simulator->switch_points_disabled.store(disabled, std::memory_order_relaxed);
    }
  }
};

// Reports a fatal error in a simulation. `function_name` is a call that does real I/O.
inline void CheckNotSimulated(const char* function_name) {
  if (GetCurrentSimulator() == nullptr) return;
  Fatal(
      "%s was called in a simulation, where real I/O would break the replay; use net::Pipe or a "
      "fake",
      function_name);
}

// Reports a fatal error if a simulation is running on another thread. `action` says, in the past
// tense, what the calling thread is about to do to the runtime.
inline void CheckNotOutsideSimulation(const char* action) {
  if (active_simulator.load(std::memory_order_relaxed) == nullptr ||
      GetCurrentSimulator() != nullptr) {
    return;
  }
  Fatal(
      "a thread outside the simulation %s, which would break the replay; make that thread a "
      "goroutine",
      action);
}

}  // namespace weft::internal

#endif  // WEFT_SCHEDULER_INTERNAL_INSTRUMENTATION_SIMULATOR_H_
