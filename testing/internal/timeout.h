// Timeouts that turn a hang into a report. Each one prints the test's name and the stacks of all
// goroutines, and then ends the process: goroutines that are still waiting may refer to the test's
// locals, so the test cannot return.

#ifndef WEFT_TESTING_INTERNAL_TIMEOUT_H_
#define WEFT_TESTING_INTERNAL_TIMEOUT_H_

#include <csignal>
#include <optional>
#include <source_location>
#include <string>

#include "absl/functional/function_ref.h"
#include "weft/base/clock.h"
#include "weft/testing/internal/thread_timer.h"

namespace weft::internal {

// Returns the time limit of the whole test program: TEST_TIMEOUT seconds, which Bazel sets, or else
// 20 minutes. The other timeouts are fractions of it, so they scale with `--test_timeout`.
Nanos GetProgramTimeout();

// Returns the timeout of a single wait in a test.
inline Nanos GetWaitTimeout() { return GetProgramTimeout() / 3; }

// Reports that the wait at `location` has lasted for GetWaitTimeout().
[[noreturn]] void ReportWaitTimeout(std::source_location location);

// Calls `step` until `condition` returns true, or reports a timeout at `location`.
void RepeatUntil(absl::FunctionRef<bool()> condition, absl::FunctionRef<void()> step,
                 std::source_location location);

// Reports a timeout unless it is destroyed within `timeout`, and before nine tenths of TEST_TIMEOUT
// have passed since the program started. `description` names the code that it guards.
//
// It interrupts the calling thread with a signal. A watchdog thread would disable the runtime's
// deadlock detection, because any thread of the program's might wake a goroutine.
class ScopedTestTimeout {
 public:
  ScopedTestTimeout(Nanos timeout, const std::string& description);
  ScopedTestTimeout(const ScopedTestTimeout&) = delete;
  ScopedTestTimeout& operator=(const ScopedTestTimeout&) = delete;
  ~ScopedTestTimeout();

 private:
  static void HandleSignal(int signal, siginfo_t* info, void* context);

  std::string message_;
  struct sigaction previous_action_{};
  std::optional<ThreadTimer> timer_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_TIMEOUT_H_
