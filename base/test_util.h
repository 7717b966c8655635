// Helpers for tests and benchmarks that use plain threads. A wait that times out is a fatal error
// that names the caller's line, because a test cannot join a thread that is stuck.

#ifndef WEFT_BASE_TEST_UTIL_H_
#define WEFT_BASE_TEST_UTIL_H_

#include <sys/resource.h>

#include <csignal>
#include <source_location>

#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/sanitizer.h"

namespace weft::internal {

// This is long enough for a loaded machine, and shorter than Bazel's timeout for a small test.
inline constexpr Nanos kTestTimeout = (kSanitized ? 180 : 40) * kSecond;

inline Nanos GetTestDeadline() { return MonotonicNow() + kTestTimeout; }

[[noreturn]] void ReportTimeout(std::source_location location);

// Calls `condition` until it returns true, and yields or sleeps between calls. It is
// async-signal-safe.
template <class Condition>
void WaitUntil(Condition condition, Nanos deadline = GetTestDeadline(),
               std::source_location location = std::source_location::current()) {
  if (!PollUntil(deadline, condition)) ReportTimeout(location);
}

// Like WaitUntil, but keeps the thread running, so that its CPU-time clock advances.
template <class Condition>
void BusyWaitUntil(Condition condition,
                   std::source_location location = std::source_location::current()) {
  if (!SpinUntil(GetTestDeadline(), condition)) ReportTimeout(location);
}

// Limits the duration of a scope whose waits take no deadline, such as a join. It uses SIGALRM and
// starts no thread. Scopes must not nest.
class ScopedTimeout {
 public:
  explicit ScopedTimeout(Nanos timeout = kTestTimeout,
                         std::source_location location = std::source_location::current());
  ScopedTimeout(const ScopedTimeout&) = delete;
  ScopedTimeout& operator=(const ScopedTimeout&) = delete;
  ~ScopedTimeout();
};

// Sets the soft limit of a setrlimit(2) resource for a scope.
class ScopedResourceLimit {
 public:
  ScopedResourceLimit(int resource, rlim_t limit);
  ScopedResourceLimit(const ScopedResourceLimit&) = delete;
  ScopedResourceLimit& operator=(const ScopedResourceLimit&) = delete;
  ~ScopedResourceLimit();

 private:
  const int resource_;
  rlimit previous_limit_{};
};

// Blocks `signal` on the calling thread for a scope.
class ScopedSignalBlock {
 public:
  explicit ScopedSignalBlock(int signal);
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock();

  const sigset_t& previous_mask() const { return previous_mask_; }

 private:
  sigset_t previous_mask_{};
};

// Prevents the compiler from removing the computation of `value` or, if it is a pointer, the
// accesses to the object that it points into.
template <class T>
void DoNotOptimize(T value) {
  asm volatile("" : : "r"(value) : "memory");
}

}  // namespace weft::internal

#endif  // WEFT_BASE_TEST_UTIL_H_
