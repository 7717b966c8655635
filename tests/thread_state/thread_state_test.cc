// State that libc or the CPU keeps for each thread either follows a goroutine, or keeps the
// goroutine on its thread.

#include "weft/base/thread_state.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <clocale>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/sanitizer.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/goroutine_local.h"
#include "weft/scheduler/migrating_thread_local.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr int kGoroutineCount = 40;
constexpr int kWaitCount = 8;

// Expects that each goroutine starts with `get_state() == 0`, and keeps the state that it sets
// across waits. The states are below `state_count`. Goroutines end without resetting theirs.
void ExpectStateFollowsGoroutine(int state_count, void (*set_state)(int), int (*get_state)()) {
  for (int generation = 0; generation < 2; ++generation) {
    RunInParallel(kGoroutineCount, [&](int index) {
      EXPECT_EQ(get_state(), 0);
      const int state = index % state_count;
      if (state != 0) set_state(state);
      for (int round = 0; round < kWaitCount; ++round) {
        SleepOrYield(round);
        EXPECT_EQ(get_state(), state);
      }
    });
  }
  EXPECT_EQ(get_state(), 0);
}

template <class Range, class T>
int FindIndex(const Range& range, const T& value) {
  return static_cast<int>(std::ranges::find(range, value) - range.begin());
}

WEFT_TEST(FloatingPoint, RoundingModeFollowsGoroutine) {
  static constexpr std::array kModes = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  ExpectStateFollowsGoroutine(
      kModes.size(), [](int state) { std::fesetround(kModes[state]); },
      [] { return FindIndex(kModes, std::fegetround()); });
}

// No libc call announces this change.
void EnableFlushToZero(int /*state*/) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | (1U << 15));
#else
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24));
#endif
}

WEFT_TEST(FloatingPoint, FlushToZeroFollowsGoroutine) {
  ExpectStateFollowsGoroutine(2, &EnableFlushToZero, [] {
    const volatile double smallest_normal = std::numeric_limits<double>::min();
    return smallest_normal / 2 == 0 ? 1 : 0;
  });
}

WEFT_TEST(Locale, FollowsGoroutine) {
  static const std::array<locale_t, 3> kLocales = {LC_GLOBAL_LOCALE,
                                                   newlocale(LC_ALL_MASK, "C", nullptr),
                                                   newlocale(LC_ALL_MASK, "C.UTF-8", nullptr)};
  ASSERT_NE(kLocales.back(), nullptr);
  ExpectStateFollowsGoroutine(
      kLocales.size(), [](int state) { uselocale(kLocales[state]); },
      [] { return FindIndex(kLocales, uselocale(nullptr)); });
}

void ChangeMask(int how, int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(how, &signals, nullptr);
}

int CountIfBlocked(int signal) {
  sigset_t signals;
  pthread_sigmask(SIG_BLOCK, nullptr, &signals);
  return sigismember(&signals, signal);
}

WEFT_TEST(SignalMask, FollowsGoroutine) {
  ExpectStateFollowsGoroutine(
      3, [](int state) { ChangeMask(SIG_BLOCK, state == 1 ? SIGUSR1 : SIGUSR2); },
      [] { return CountIfBlocked(SIGUSR1) + (2 * CountIfBlocked(SIGUSR2)); });
}

WEFT_TEST(SignalMask, PendingSignalStaysWithGoroutine) {
  RunInParallel(8, [](int /*index*/) {
    ChangeMask(SIG_BLOCK, SIGUSR1);
    std::raise(SIGUSR1);  // Its default action would end the process.
    for (int round = 0; round < kWaitCount; ++round) SleepOrYield(round);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    const timespec no_wait{};
    EXPECT_EQ(sigtimedwait(&signals, nullptr, &no_wait), SIGUSR1);
  });
}

WEFT_TEST(InheritedLocal, PassesValueAtStartToDescendants) {
  const InheritedLocal<std::string> trace_id("none");
  RunInParallel(8, [&](int index) {
    EXPECT_EQ(*trace_id, "none");
    const std::string expected = std::to_string(index);
    trace_id.Set(expected);
    RunInParallel(3, [&](int round) {
      SleepOrYield(round);
      RunInParallel(2, [&](int /*index*/) { EXPECT_EQ(*trace_id, expected); });
      trace_id.Set("child");
    });
    EXPECT_EQ(*trace_id, expected);
  });

  trace_id.Set("before");
  std::atomic<bool> changed = false;
  Go([&] {
    SleepUntil([&] { return changed.load(); });
    EXPECT_EQ(*trace_id, "before");
  });
  trace_id.Set("after");
  changed = true;
  WaitForOtherGoroutines();
}

WEFT_TEST(InheritedLocal, LastGoroutineDestroysValue) {
  const InheritedLocal<std::shared_ptr<int>> local;
  auto value = std::make_shared<int>(7);
  const std::weak_ptr<int> observer = value;
  std::atomic<bool> may_exit = false;
  RunOnPlainThread([&] {
    local.Set(std::move(value));
    Go([&] {
      SleepUntil([&] { return may_exit.load(); });
      EXPECT_EQ(**local, 7);
    });
  });
  EXPECT_FALSE(observer.expired());
  may_exit = true;
  WaitForOtherGoroutines();
  EXPECT_TRUE(observer.expired());
}

WEFT_TEST(PinnedGoroutine, EndsItsThread) {
  std::atomic<pid_t> thread_id = 0;
  Go({.pin_thread = true}, [&] {
    Sleep(100us);
    thread_id = gettid();
  });
  SleepUntil([&] { return thread_id != 0 && tgkill(getpid(), thread_id, 0) != 0; });
  RunInParallel(kGoroutineCount, [&](int /*index*/) { EXPECT_NE(gettid(), thread_id); });
}

// Waits several times, and expects to stay on one thread.
void WaitOnSameThread() {
  const pid_t thread_id = gettid();
  for (int round = 0; round < kWaitCount; ++round) {
    SleepOrYield(round);
    EXPECT_EQ(gettid(), thread_id);
  }
}

WEFT_TEST(StackBounds, ContainCallerAndPinIt) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan builds do not wrap pthread_getattr_np";
  RunInParallel(8, [](int /*index*/) {
    pthread_attr_t attributes;
    ASSERT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    EXPECT_GE(__builtin_frame_address(0), bottom);
    EXPECT_LT(__builtin_frame_address(0), static_cast<char*>(bottom) + size);
    WaitOnSameThread();
  });
}

TEST(StaticInitializer, KeepsThreadWhileItWaits) {
  static std::atomic<int> attempt_count = 0;
  weft::Run({.procs = 2}, [] {
    RunInParallel(8, [](int /*index*/) {
      try {
        static const int kValue = [] {
          EXPECT_NE(CurrentThread().lock_count, 0U);
          WaitOnSameThread();
          if (++attempt_count == 1) throw std::runtime_error("first attempt");
          return 7;
        }();
        EXPECT_EQ(kValue, 7);
      } catch (const std::runtime_error& error) {
        EXPECT_STREQ(error.what(), "first attempt");
      }
      EXPECT_EQ(CurrentThread().lock_count, 0U);
    });
  });
  EXPECT_EQ(attempt_count, 2);
}

// libc holds the stream's recursive lock, which belongs to a thread, during the callback.
WEFT_TEST(CookieStream, LosesNoLineWhenCallbackWaits) {
  if (internal::kThreadSanitizer) GTEST_SKIP() << "TSan does not see libc's lock";
  constexpr int kWriterCount = 8;
  constexpr int kLineCount = 20;
  std::array<std::atomic<int>, kWriterCount> line_counts{};
  cookie_io_functions_t callbacks{};
  callbacks.write = [](void* cookie, const char* data, std::size_t size) {
    Sleep(20us);
    EXPECT_EQ(size, 2U);
    ++static_cast<decltype(line_counts)*>(cookie)->at(data[0] - '0');
    return static_cast<ssize_t>(size);
  };
  std::FILE* const stream = fopencookie(&line_counts, "w", callbacks);
  std::setvbuf(stream, nullptr, _IOLBF, 0);
  RunInParallel(kWriterCount, [&](int index) {
    for (int line = 0; line < kLineCount; ++line) std::fprintf(stream, "%d\n", index);
  });
  EXPECT_EQ(std::fclose(stream), 0);
  for (const std::atomic<int>& line_count : line_counts) EXPECT_EQ(line_count, kLineCount);
}

[[gnu::noinline]] std::vector<int>& GetLibraryContext() {
  thread_local std::vector<int> context;
  return context;
}

// A MigratingThreadLocal moves every later switch of the process off the fast path, so it is last.
WEFT_TEST(MigratingThreadLocal, FollowsGoroutine) {
  const MigratingThreadLocal<GetLibraryContext> library_context;
  ExpectStateFollowsGoroutine(
      5, [](int state) { GetLibraryContext().resize(state); },
      [] { return static_cast<int>(GetLibraryContext().size()); });
}

}  // namespace
}  // namespace weft
