#include "weft/base/test_util.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <source_location>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"

namespace weft::internal {
namespace {

// The location of the active ScopedTimeout.
constinit std::atomic<std::source_location> timeout_location;

// A zero `delay` cancels the alarm.
void SetAlarm(Nanos delay) {
  const itimerval timer{
      .it_interval = {},
      .it_value = {.tv_sec = delay / kSecond, .tv_usec = delay % kSecond / kMicrosecond}};
  WEFT_CHECK(setitimer(ITIMER_REAL, &timer, nullptr) == 0);
}

}  // namespace

void ReportTimeout(std::source_location location) {
  Fatal("%s:%u: the wait timed out", location.file_name(), location.line());
}

ScopedTimeout::ScopedTimeout(Nanos timeout, std::source_location location) {
  timeout_location = location;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { ReportTimeout(timeout_location); };
  action.sa_flags = SA_ONSTACK;
  WEFT_CHECK(sigaction(SIGALRM, &action, nullptr) == 0);
  SetAlarm(timeout);
}

ScopedTimeout::~ScopedTimeout() { SetAlarm(0); }

ScopedResourceLimit::ScopedResourceLimit(int resource, rlim_t limit) : resource_(resource) {
  WEFT_CHECK(getrlimit(resource, &previous_limit_) == 0);
  const rlimit new_limit{.rlim_cur = limit, .rlim_max = previous_limit_.rlim_max};
  WEFT_CHECK(setrlimit(resource, &new_limit) == 0);
}

ScopedResourceLimit::~ScopedResourceLimit() {
  WEFT_CHECK(setrlimit(resource_, &previous_limit_) == 0);
}

ScopedSignalBlock::ScopedSignalBlock(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  WEFT_CHECK(pthread_sigmask(SIG_BLOCK, &signals, &previous_mask_) == 0);
}

ScopedSignalBlock::~ScopedSignalBlock() {
  WEFT_CHECK(pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr) == 0);
}

}  // namespace weft::internal
