// Deterministic simulation: unchanged weft code, on virtual time, in a schedule that a seed
// decides. docs/testing.md is the manual.
//
//   TEST(Cache, SurvivesEverySchedule) {
//     const absl::Status status = weft::sim::Explore(1000, [] { ... });
//     EXPECT_TRUE(status.ok()) << status.message();
//   }
//
// A simulation is the process's one runtime while it exists, and runs on the calling thread. Real
// I/O inside it, or another thread that interacts with its goroutines, is a fatal error.

#ifndef WEFT_TESTING_SIMULATE_H_
#define WEFT_TESTING_SIMULATE_H_

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/testing/simulation_options.h"

namespace weft {
namespace internal {

using SimulatedBody = absl::FunctionRef<absl::Status()>;

absl::Status SimulateSeed(const sim::Options& options, std::uint64_t seed, SimulatedBody body);
absl::Status ExploreSeeds(const sim::Options& options, int runs, SimulatedBody body);

template <class F>
absl::Status CallForStatus(F& body) {
  if constexpr (std::is_void_v<std::invoke_result_t<F&>>) {
    body();
    return absl::OkStatus();
  } else {
    static_assert(std::is_convertible_v<std::invoke_result_t<F&>, absl::Status>,
                  "a simulation's body returns void or absl::Status");
    return body();
  }
}

}  // namespace internal

namespace sim {

// Runs `body`, which returns void or absl::Status, as the main goroutine, and then the others until
// they have ended. The error's message starts with the seed, and has the goroutines' stacks:
//
//  - Aborted: a deadlock, a leaked goroutine, or a failed EXPECT, which fails the test too;
//  - ResourceExhausted: Options::max_steps was reached;
//  - Unknown: an exception left `body`;
//  - FailedPrecondition: a runtime or a simulation is already alive, so nothing was run;
//
// or else it is the error that `body` returned. Remaining goroutines are not unwound.
template <class F>
absl::Status Simulate(const Options& options, std::uint64_t seed, F body) {
  return internal::SimulateSeed(options, seed, [&body] { return internal::CallForStatus(body); });
}

template <class F>
absl::Status Simulate(std::uint64_t seed, F body) {
  return Simulate(Options{}, seed, std::move(body));
}

// Simulates the seeds from 1 to `runs`, and returns the first error. If the environment variable
// WEFT_SEED is set, simulates just that seed.
template <class F>
absl::Status Explore(const Options& options, int runs, F body) {
  return internal::ExploreSeeds(options, runs, [&body] { return internal::CallForStatus(body); });
}

template <class F>
absl::Status Explore(int runs, F body) {
  return Explore(Options{}, runs, std::move(body));
}

// Returns the seed that an error of Simulate or Explore names, if any.
std::optional<std::uint64_t> FailingSeed(const absl::Status& status);

// It is a fatal error to use the following outside a simulation.

// Waits until every other goroutine is blocked or has ended, and no timer is due. It does not move
// the clock.
void WaitUntilBlocked();

// Returns the current run's seed.
std::uint64_t Seed();

// A generator that the seed determines, for <random>, std::shuffle and absl::Uniform. All of these
// objects draw from one sequence, and drawing does not change the schedule.
class BitGen {
 public:
  using result_type = std::uint64_t;

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()() const;
};

}  // namespace sim
}  // namespace weft

#endif  // WEFT_TESTING_SIMULATE_H_
