// Helpers that weft's own tests share. Each wait times out as SleepUntil does, and reports the line
// of its caller. Linking this library also gives every TEST a timeout that precedes Bazel's.

#ifndef WEFT_TESTING_TEST_UTIL_H_
#define WEFT_TESTING_TEST_UTIL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <source_location>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "weft/base/fatal.h"
#include "weft/base/time.h"
#include "weft/scheduler/extension/current.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/options.h"
#include "weft/scheduler/with_stack.h"
#include "weft/testing/fixture.h"  // IWYU pragma: export

// Expects `statement` to end the process with a fatal error that matches the regular expression
// `pattern`, a string literal.
#define EXPECT_FATAL(statement, pattern)                                              \
  EXPECT_EXIT(statement, testing::ExitedWithCode(::weft::internal::kFatalExitStatus), \
              "weft: fatal error: .*" pattern)

namespace weft {

// Returns options under which a goroutine runs until it waits. Preemption can hide a lost wake-up,
// and on one processor these options make the order of goroutines deterministic.
constexpr Options MakeNonPreemptiveOptions(int procs) {
  return {.procs = procs, .time_slice = Duration::max()};
}

// Waiting for a condition.

// Calls `step` until `condition` returns true.
void RepeatUntil(absl::FunctionRef<bool()> condition, absl::FunctionRef<void()> step,
                 std::source_location location = std::source_location::current());

// Calls Yield until `condition` returns true.
void YieldUntil(absl::FunctionRef<bool()> condition,
                std::source_location location = std::source_location::current());

// Loops without calling the runtime until `condition` returns true.
void BusyWaitUntil(absl::FunctionRef<bool()> condition,
                   std::source_location location = std::source_location::current());

// Sleeps until no goroutine other than the caller is alive.
void WaitForOtherGoroutines(std::source_location location = std::source_location::current());

inline bool IsParked(const internal::Goroutine& goroutine) {
  return goroutine.status() == internal::Status::kWaiting;
}

// Starting goroutines and threads.

// Starts `f` with `group.Go`, and returns its goroutine once that has parked.
template <class Group, class F>
  requires std::is_invocable_v<F&>
const internal::Goroutine& GoUntilParked(
    Group& group, F f, std::source_location location = std::source_location::current()) {
  std::atomic<const internal::Goroutine*> goroutine = nullptr;
  group.Go([&goroutine, f = std::move(f)]() mutable {
    goroutine = internal::CurrentGoroutine();
    f();
  });
  SleepUntil([&] { return goroutine != nullptr && IsParked(*goroutine); }, location);
  return *goroutine;
}

// Starts goroutines that belong to no group.
struct DetachedGroup {
  static void Go(auto f) { weft::Go(std::move(f)); }
};

// The same for a goroutine that nothing waits for, so that its runtime can abandon it.
template <class F>
const internal::Goroutine& GoUntilParked(
    F f, std::source_location location = std::source_location::current()) {
  DetachedGroup group;
  return GoUntilParked(group, std::move(f), location);
}

// Starts a plain thread that calls `f`, and returns it once it is blocked in the kernel.
std::jthread StartThreadUntilBlocked(
    std::function<void()> f, std::source_location location = std::source_location::current());

// Calls `body(index)` on `goroutine_count` goroutines, and waits until each call has returned.
void RunInParallel(std::ptrdiff_t goroutine_count, absl::FunctionRef<void(int)> body,
                   std::source_location location = std::source_location::current());

// Calls `body` on goroutines and plain threads at once, and waits until each call has returned.
void RunOnGoroutinesAndThreads(int goroutine_count, int thread_count,
                               absl::FunctionRef<void()> body,
                               std::source_location location = std::source_location::current());

// Calls `body` on a new plain thread, and waits until that thread has exited.
void RunOnPlainThread(absl::FunctionRef<void()> body,
                      std::source_location location = std::source_location::current());

// Workloads.

// Sleeps briefly if `round` is a multiple of 4, and yields otherwise. After either, the caller is
// often on another thread.
void SleepOrYield(int round);

// Computes for `duration` without entering the runtime.
void SpinFor(Duration duration);

// For a scope, runs goroutines that loop without making any call.
class ScopedBusyGoroutines {
 public:
  explicit ScopedBusyGoroutines(int goroutine_count,
                                std::source_location location = std::source_location::current());
  ScopedBusyGoroutines(const ScopedBusyGoroutines&) = delete;
  ScopedBusyGoroutines& operator=(const ScopedBusyGoroutines&) = delete;
  ~ScopedBusyGoroutines();

 private:
  const std::source_location location_;
  std::atomic<int> running_count_;
  std::atomic<bool> stop_requested_ = false;
};

// Calls `innermost` below `depth` frames of over 1 KiB each, and returns the number of frames whose
// contents were intact afterwards. If `headroom` is not zero, each frame passes it to WithStack.
// It is inline so that the caller's optimization level decides the frame size.
[[gnu::noinline]] inline int CallAtDepth(int depth, absl::FunctionRef<void()> innermost,
                                         std::size_t headroom = 0) {
  if (depth == 0) {
    innermost();
    return 0;
  }
  std::array<char, 1024> frame;
  frame.fill(static_cast<char>(depth));
  asm volatile("" : : "r"(frame.data()) : "memory");
  const auto recurse = [&] { return CallAtDepth(depth - 1, innermost, headroom); };
  const int intact_count = headroom == 0 ? recurse() : WithStack(headroom, recurse);
  return intact_count +
         (frame.front() == static_cast<char>(depth) && frame.back() == frame.front());
}

}  // namespace weft

#endif  // WEFT_TESTING_TEST_UTIL_H_
