#ifndef WEFT_TESTING_INTERNAL_CRASH_REPORTER_H_
#define WEFT_TESTING_INTERNAL_CRASH_REPORTER_H_

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/base/time.h"
#include "weft/testing/internal/simulation.h"
#include "weft/testing/internal/thread_timer.h"

namespace weft::internal {

// For a scope, makes any crash print the seed of the current run, and makes it a fatal error for a
// goroutine to block the simulation's thread without calling weft. Only one may exist at a time, on
// the simulation's thread.
class CrashReporter {
 public:
  CrashReporter(const Simulation& simulation, Duration stall_limit);
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();

  // Sets the text that is printed if the process crashes.
  void SetCrashMessage(std::string_view message);

 private:
  // The last signal is for the stall timer. Few programs use it, and debuggers do not stop for it.
  static constexpr std::array kSignals = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGVTALRM};

  static void HandleSignal(int signal, siginfo_t* info, void* context);
  void CheckForStall(bool is_late);

  const Simulation& simulation_;
  const Duration stall_limit_;
  std::string crash_message_;
  std::array<struct sigaction, kSignals.size()> previous_actions_{};
  std::optional<ThreadTimer> stall_timer_;
  // Only the signal handler accesses these fields.
  std::uint64_t last_heartbeat_ = 0;
  int stalled_tick_count_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_CRASH_REPORTER_H_
