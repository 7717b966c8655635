#include "weft/testing/test_util.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <source_location>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/base/time.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/parker.h"
#include "weft/syscall/probe.h"
#include "weft/testing/fixture.h"
#include "weft/testing/internal/timeout.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// The iterations of a busy loop between two reads of the clock. They keep the loop mostly in its
// own code, where a signal can preempt it.
constexpr int kIterationsPerClockRead = 200;

class TestTimeoutListener : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    timeout_.emplace(internal::GetProgramTimeout(), "its body");
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { timeout_.reset(); }

  std::optional<internal::ScopedTestTimeout> timeout_;
};

[[maybe_unused]] const bool listener_registered = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new TestTimeoutListener);
  return true;
}();

// Lets one caller wait for `count` calls of CountDown. It does not poll, because the wake-ups of a
// polling goroutine could hide one that the scheduler has lost.
class Latch {
 public:
  explicit Latch(std::ptrdiff_t count) : remaining_count_(count + 1) { CountDown(); }

  void CountDown() {
    if (--remaining_count_ == 0) parker_.Unpark();
  }

  void Wait(std::source_location location) {
    if (!parker_.ParkFor(Duration(internal::GetWaitTimeout()))) {
      internal::ReportWaitTimeout(location);
    }
  }

 private:
  std::atomic<std::ptrdiff_t> remaining_count_;
  Parker parker_;
};

}  // namespace

void RepeatUntil(absl::FunctionRef<bool()> condition, absl::FunctionRef<void()> step,
                 std::source_location location) {
  internal::RepeatUntil(condition, step, location);
}

void YieldUntil(absl::FunctionRef<bool()> condition, std::source_location location) {
  RepeatUntil(condition, [] { Yield(); }, location);
}

void BusyWaitUntil(absl::FunctionRef<bool()> condition, std::source_location location) {
  const auto test_repeatedly = [condition] {
    for (int iteration = 0; iteration < kIterationsPerClockRead; ++iteration) {
      if (condition()) return true;
    }
    return false;
  };
  RepeatUntil(test_repeatedly, [] {}, location);
}

void WaitForOtherGoroutines(std::source_location location) {
  SleepUntil([] { return NumGoroutines() == (GoroutineId() == 0 ? 0 : 1); }, location);
}

std::jthread StartThreadUntilBlocked(std::function<void()> f, std::source_location location) {
  std::optional<ThreadProbe> probe;
  std::atomic<bool> started = false;
  std::jthread thread([&probe, &started, f = std::move(f)] {
    probe.emplace();
    started = true;
    f();
  });
  SleepUntil([&] { return started && probe->ReadState() == ThreadProbe::State::kAsleep; },
             location);
  return thread;
}

void RunInParallel(std::ptrdiff_t goroutine_count, absl::FunctionRef<void(int)> body,
                   std::source_location location) {
  Latch finished(goroutine_count);
  for (int index = 0; index < goroutine_count; ++index) {
    Go([&finished, &body, index] {
      body(index);
      finished.CountDown();
    });
  }
  finished.Wait(location);
}

void RunOnGoroutinesAndThreads(int goroutine_count, int thread_count,
                               absl::FunctionRef<void()> body, std::source_location location) {
  Latch finished(goroutine_count + thread_count);
  const auto run = [&] {
    body();
    finished.CountDown();
  };
  std::vector<std::jthread> threads(thread_count);
  for (std::jthread& thread : threads) thread = std::jthread(run);
  for (int index = 0; index < goroutine_count; ++index) Go(run);
  finished.Wait(location);
}

void RunOnPlainThread(absl::FunctionRef<void()> body, std::source_location location) {
  RunOnGoroutinesAndThreads(/*goroutine_count=*/0, /*thread_count=*/1, body, location);
}

void SleepOrYield(int round) {
  if (round % 4 == 0) {
    Sleep(10us);
  } else {
    Yield();
  }
}

void SpinFor(Duration duration) {
  for (const Time end_time = Now() + duration; Now() < end_time;) {
    for (std::atomic<int> iteration = 0; iteration < kIterationsPerClockRead;) ++iteration;
  }
}

ScopedBusyGoroutines::ScopedBusyGoroutines(int goroutine_count, std::source_location location)
    : location_(location), running_count_(goroutine_count) {
  for (int index = 0; index < goroutine_count; ++index) {
    Go([this] {
      while (!stop_requested_) {
      }
      --running_count_;
    });
  }
}

ScopedBusyGoroutines::~ScopedBusyGoroutines() {
  stop_requested_ = true;
  SleepUntil([this] { return running_count_ == 0; }, location_);
}

}  // namespace weft
