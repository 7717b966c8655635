#include "weft/testing/internal/crash_reporter.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/base/fatal_note.h"

namespace weft::internal {
namespace {

// A stall is this many consecutive ticks without progress. A late tick resets the count, because it
// means that a debugger or a signal stopped the process.
constexpr int kTicksPerStall = 10;

constinit std::atomic<CrashReporter*> active_reporter{nullptr};

}  // namespace

CrashReporter::CrashReporter(const Simulation& simulation, Duration stall_limit)
    : simulation_(simulation), stall_limit_(stall_limit) {
  active_reporter.store(this);
  struct sigaction action{};
  action.sa_sigaction = &HandleSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &action, &previous_actions_[i]);
  }
  const Nanos period = std::max(stall_limit.count() / kTicksPerStall, kMillisecond);
  stall_timer_.emplace(kSignals.back(), nullptr, DeadlineAfter(MonotonicNow(), period), period);
}

CrashReporter::~CrashReporter() {
  stall_timer_.reset();
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &previous_actions_[i], nullptr);
  }
  SetFatalNote(nullptr);
  active_reporter.store(nullptr);
}

void CrashReporter::SetCrashMessage(std::string_view message) {
  SetFatalNote(nullptr);
  crash_message_ = message;
  SetFatalNote(crash_message_.c_str());
}

void CrashReporter::HandleSignal(int signal, siginfo_t* info, void* /*context*/) {
  CrashReporter& self = *active_reporter.load();
  if (signal == kSignals.back()) return self.CheckForStall(/*is_late=*/info->si_overrun != 0);
  PrintFatalNote();
  // Restore the previous action. A fault recurs on return, but a signal that was sent must be
  // raised again.
  sigaction(signal, &self.previous_actions_[std::ranges::find(kSignals, signal) - kSignals.begin()],
            nullptr);
  if (info->si_code <= 0) std::raise(signal);
}

void CrashReporter::CheckForStall(bool is_late) {
  const Goroutine* running = simulation_.running();
  const std::uint64_t heartbeat = simulation_.heartbeat();
  const bool has_progressed = std::exchange(last_heartbeat_, heartbeat) != heartbeat;
  stalled_tick_count_ =
      has_progressed || is_late || running == nullptr ? 0 : stalled_tick_count_ + 1;
  if (stalled_tick_count_ < kTicksPerStall) return;
  Fatal(
      "goroutine %lu has occupied the simulation's only thread for %ld ms "
      "(sim::Options::stall_limit) "
      "without calling weft; put weft::Yield in a loop that waits for another goroutine, and use "
      "weft's locks for absl::Mutex, std::call_once and the like",
      running->id, stall_limit_.count() / kMillisecond);
}

}  // namespace weft::internal
