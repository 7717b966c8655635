// Runs a GoogleTest body as a goroutine.
//
//   WEFT_TEST(Pipeline, DeliversEverything) {
//     weft::Chan<int> items;
//     ...
//   }
//
// A timeout below prints the test's name and the stacks of all goroutines, and ends the process.
// Each is a fraction of the test program's timeout, which is the environment variable TEST_TIMEOUT
// in seconds, as Bazel sets it, or else 20 minutes.

#ifndef WEFT_TESTING_FIXTURE_H_
#define WEFT_TESTING_FIXTURE_H_

#include <source_location>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/scheduler/options.h"
#include "weft/scheduler/preemption.h"

namespace weft {

// Runs `body` as the main goroutine of a fresh runtime at 1, 2 and 8 Ps, or until it fails. Fails
// the test if other goroutines are still alive five seconds after `body` has returned. A run times
// out after half of the program's timeout, or once the program has used nine tenths of
// TEST_TIMEOUT.
void RunAtEachProcs(Options options, absl::FunctionRef<void()> body);

// Sleeps in short steps until `condition` returns true. It times out after a third of the program's
// timeout, and then also prints `location`.
void SleepUntil(absl::FunctionRef<bool()> condition,
                std::source_location location = std::source_location::current());

namespace internal {

// GoogleTest stores its traces in a thread-local variable.
class PinnedTrace : ThreadPin, public testing::ScopedTrace {
 public:
  using ScopedTrace::ScopedTrace;
};

}  // namespace internal
}  // namespace weft

// Like GoogleTest's macro, but also pins the goroutine to its thread, so that the scope may wait.
#undef SCOPED_TRACE
#define SCOPED_TRACE(message)                                                     \
  const ::weft::internal::PinnedTrace GTEST_CONCAT_TOKEN_(weft_trace_, __LINE__)( \
      __FILE__, __LINE__, (message))

// Like TEST, with the body run by RunAtEachProcs.
#define WEFT_TEST(suite, name)                                              \
  static void WeftTest##suite##name();                                      \
  TEST(suite, name) { ::weft::RunAtEachProcs({}, &WeftTest##suite##name); } \
  static void WeftTest##suite##name()

#endif  // WEFT_TESTING_FIXTURE_H_
