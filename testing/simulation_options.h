#ifndef WEFT_TESTING_SIMULATION_OPTIONS_H_
#define WEFT_TESTING_SIMULATION_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "weft/base/time.h"
#include "weft/scheduler/options.h"

namespace weft::sim {

// A step is a point at which a simulation may switch goroutines, or the firing of a timer.
struct Options {
  // A run that takes more steps is reported as a livelock.
  std::int64_t max_steps = 10'000'000;
  // The clock does not advance while any goroutine can run, for at most this many consecutive
  // steps. The limit lets a goroutine that polls for a timeout see it expire.
  std::int64_t busy_steps = 100'000;
  // A goroutine that takes this much real time for one step causes a fatal error.
  Duration stall_limit = std::chrono::seconds(10);
  // This has the same meaning as in weft::Options.
  std::size_t stack_limit = weft::Options{}.stack_limit;
};

}  // namespace weft::sim

#endif  // WEFT_TESTING_SIMULATION_OPTIONS_H_
