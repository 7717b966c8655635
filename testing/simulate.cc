#include "weft/testing/simulate.h"

#include <cstdlib>
#include <exception>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "weft/base/environment.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/testing/internal/crash_reporter.h"
#include "weft/testing/internal/failure_collector.h"
#include "weft/testing/internal/simulation.h"

namespace weft {
namespace internal {
namespace {

constexpr std::string_view kSeedPrefix = "seed ";

absl::Status CheckCanStart(const sim::Options& options) {
  if (GetCurrentSimulator() != nullptr) {
    return absl::FailedPreconditionError("a simulation cannot be started inside another");
  }
  if (IsRuntimeAlive()) {
    return absl::FailedPreconditionError(
        "a simulation cannot be started while a weft runtime is alive; call it from a plain TEST, "
        "outside WEFT_TEST, Main, Run and Runtime");
  }
  if (options.max_steps < 1 || options.busy_steps < 1 || options.stall_limit <= Duration::zero()) {
    return absl::InvalidArgumentError(
        "sim::Options: max_steps, busy_steps and stall_limit must be above zero");
  }
  return absl::OkStatus();
}

absl::Status CallAndCatch(SimulatedBody body) {
#ifdef __cpp_exceptions
  try {
    return body();
  } catch (const std::exception& exception) {
    return absl::UnknownError(absl::StrCat("an exception left the body: ", exception.what()));
  } catch (...) {
    return absl::UnknownError("an exception left the body: not a std::exception");
  }
#else
  return body();
#endif
}

// The state that the runs of one Simulate or Explore share, so that a run needs no system call.
class SimulationRunner {
 public:
  // The text around a seed in the instructions for replaying it.
  struct ReplayHint {
    std::string_view prefix;
    std::string_view suffix;
  };

  SimulationRunner(const sim::Options& options, ReplayHint replay_hint)
      : replay_hint_(replay_hint),
        simulation_(options),
        crash_reporter_(simulation_, options.stall_limit) {}

  absl::Status Run(std::uint64_t seed, SimulatedBody body) {
    label_.clear();
    absl::StrAppend(&label_, "in the simulation with seed ", seed, "; replay it with ",
                    replay_hint_.prefix, seed, replay_hint_.suffix);
    crash_reporter_.SetCrashMessage(label_);

    FailureCollector failure_collector(simulation_, crash_reporter_, label_);
    absl::Status body_status;
    const absl::Status run_status =
        simulation_.Run(seed, [&] { body_status = CallAndCatch(body); });
    // The first error takes precedence, because it may have caused the later ones.
    absl::Status status = failure_collector.Finish();
    status.Update(body_status);
    status.Update(run_status);
    if (status.ok()) return status;

    absl::Status status_with_seed(
        status.code(),
        absl::StrCat(kSeedPrefix, seed, ": ", absl::StripTrailingAsciiWhitespace(status.message()),
                     "\n\nReplay it with ", replay_hint_.prefix, seed, replay_hint_.suffix));
    status.ForEachPayload([&status_with_seed](absl::string_view url, const absl::Cord& value) {
      status_with_seed.SetPayload(url, value);
    });
    return status_with_seed;
  }

 private:
  const ReplayHint replay_hint_;
  std::string label_;
  Simulation simulation_;
  CrashReporter crash_reporter_;
};

Simulation& GetCurrentSimulation(const char* function_name) {
  Simulator* simulator = GetCurrentSimulator();
  if (simulator == nullptr) Fatal("sim::%s was used outside a simulation", function_name);
  return static_cast<Simulation&>(*simulator);
}

}  // namespace

absl::Status SimulateSeed(const sim::Options& options, std::uint64_t seed, SimulatedBody body) {
  if (absl::Status status = CheckCanStart(options); !status.ok()) return status;
  return SimulationRunner(options, {.prefix = "Simulate(", .suffix = ", ...)"}).Run(seed, body);
}

absl::Status ExploreSeeds(const sim::Options& options, int runs, SimulatedBody body) {
  if (absl::Status status = CheckCanStart(options); !status.ok()) return status;
  if (runs < 1) {
    return absl::InvalidArgumentError(absl::StrCat("Explore needs at least 1 run, not ", runs));
  }
  std::uint64_t seed = 1;
  if (const std::string_view seed_text = GetEnvironmentVariable("WEFT_SEED"); !seed_text.empty()) {
    if (!absl::SimpleAtoi(seed_text, &seed)) {
      return absl::InvalidArgumentError(absl::StrCat("WEFT_SEED is \"", absl::CEscape(seed_text),
                                                     "\"; it must be a whole number from 0 to ",
                                                     UINT64_MAX));
    }
    runs = 1;
  }
  SimulationRunner simulation_runner(options, {.prefix = "WEFT_SEED=", .suffix = ""});
  for (; runs > 0; --runs, ++seed) {
    if (absl::Status status = simulation_runner.Run(seed, body); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace internal

namespace sim {

std::optional<std::uint64_t> FailingSeed(const absl::Status& status) {
  absl::string_view message = status.message();
  std::uint64_t seed = 0;
  if (!absl::ConsumePrefix(&message, internal::kSeedPrefix) ||
      !absl::SimpleAtoi(message.substr(0, message.find(':')), &seed)) {
    return std::nullopt;
  }
  return seed;
}

void WaitUntilBlocked() { internal::GetCurrentSimulation("WaitUntilBlocked").WaitUntilBlocked(); }

std::uint64_t Seed() { return internal::GetCurrentSimulation("Seed").seed(); }

BitGen::result_type BitGen::operator()() const {
  const internal::ScopedTsanIgnoreAccesses tsan_ignore;
  return internal::GetCurrentSimulation("BitGen").user_random().Next();
}

}  // namespace sim
}  // namespace weft
