#include "weft/testing/internal/timeout.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <source_location>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/base/environment.h"
#include "weft/base/fatal.h"
#include "weft/debug/dump.h"

namespace weft::internal {
namespace {

// Linux defines this signal but never sends it, so programs do not handle it.
constexpr int kTimeoutSignal = SIGSTKFLT;

constexpr Nanos kDefaultProgramTimeout = 1200 * kSecond;

const Nanos program_start_time = MonotonicNow();

std::optional<Nanos> ReadTestTimeout() {
  int seconds = 0;
  if (!absl::SimpleAtoi(GetEnvironmentVariable("TEST_TIMEOUT"), &seconds) || seconds <= 0) {
    return std::nullopt;
  }
  return seconds * kSecond;
}

std::string DescribeTimeout(const std::string& description, Nanos timeout) {
  const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
  return absl::StrCat(
      test == nullptr ? "a test" : absl::StrCat(test->test_suite_name(), ".", test->name()),
      " timed out: ", description, " did not finish within ", timeout / kMillisecond, " ms");
}

[[noreturn]] void ReportAndExit(const std::string& message) {
  Warn("%s", message.c_str());
  PrintGoroutines();
  _exit(EXIT_FAILURE);
}

}  // namespace

Nanos GetProgramTimeout() { return ReadTestTimeout().value_or(kDefaultProgramTimeout); }

void ReportWaitTimeout(std::source_location location) {
  ReportAndExit(DescribeTimeout(
      absl::StrCat("the wait at ", location.file_name(), ":", location.line()), GetWaitTimeout()));
}

void RepeatUntil(absl::FunctionRef<bool()> condition, absl::FunctionRef<void()> step,
                 std::source_location location) {
  // This is real time even in a simulation, which has its own limit on the number of steps.
  const Nanos deadline = MonotonicNow() + GetWaitTimeout();
  while (!condition()) {
    if (MonotonicNow() >= deadline) ReportWaitTimeout(location);
    step();
  }
}

ScopedTestTimeout::ScopedTestTimeout(Nanos timeout, const std::string& description) {
  const Nanos now = MonotonicNow();
  if (const std::optional<Nanos> test_timeout = ReadTestTimeout()) {
    timeout = std::clamp<Nanos>(program_start_time + (*test_timeout / 10 * 9) - now, 0, timeout);
  }
  message_ = DescribeTimeout(description, timeout);
  struct sigaction action{};
  action.sa_sigaction = &HandleSignal;
  // Without SA_RESTART, because ThreadSanitizer defers the handler until a futex wait returns.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  WEFT_CHECK(sigaction(kTimeoutSignal, &action, &previous_action_) == 0);
  timer_.emplace(kTimeoutSignal, &message_, now + timeout, /*period=*/0);
}

ScopedTestTimeout::~ScopedTestTimeout() {
  timer_.reset();
  sigaction(kTimeoutSignal, &previous_action_, nullptr);
}

void ScopedTestTimeout::HandleSignal(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (info->si_code != SI_TIMER) return;
  ReportAndExit(*static_cast<const std::string*>(info->si_value.sival_ptr));
}

}  // namespace weft::internal
