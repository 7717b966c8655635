#include "weft/testing/fixture.h"

#include <chrono>
#include <source_location>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/time.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/options.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/internal/timeout.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// A goroutine that has delivered its last result may still have to be scheduled in order to exit.
void ExpectNoLeakedGoroutines() {
  const Time deadline = Now() + 5s;
  internal::ExponentialBackoff backoff(20 * kMicrosecond, 10 * kMillisecond);
  while (NumGoroutines() > 1 && Now() < deadline) Sleep(Duration(backoff.NextDelay()));
  EXPECT_EQ(NumGoroutines() - 1, 0) << "goroutines were leaked";
}

}  // namespace

void SleepUntil(absl::FunctionRef<bool()> condition, std::source_location location) {
  internal::RepeatUntil(condition, [] { Sleep(200us); }, location);
}

void RunAtEachProcs(Options options, absl::FunctionRef<void()> body) {
  for (const int procs : {1, 2, 8}) {
    options.procs = procs;
    const internal::ScopedTestTimeout timeout(internal::GetProgramTimeout() / 2,
                                              absl::StrCat("the run at ", procs, " Ps"));
    Run(options, [&] {
      body();
      if (!testing::Test::HasFailure()) ExpectNoLeakedGoroutines();
    });
    // SCOPED_TRACE cannot report `procs`, because its traces belong to one thread.
    ASSERT_FALSE(testing::Test::HasFailure())
        << "the failures above happened at " << procs << " Ps";
    if (testing::Test::IsSkipped()) return;
  }
}

}  // namespace weft
