#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <functional>
#include <mutex>
#include <source_location>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/base/signal_context.h"
#include "weft/base/test_util.h"
#include "weft/preempt/test_threads.h"

namespace weft::internal {
namespace {

// Repeatedly interrupts a thread that runs `step` in a loop, and counts the safe points.
class Sampler {
 public:
  explicit Sampler(
      std::function<void()> step, std::function<void()> at_safe_point = [] {})
      : on_safe_point_(std::move(at_safe_point)),
        thread_(std::move(step), [this](const Interruption& interruption) {
          if (interruption.at_safe_point) on_safe_point_();
          ++(interruption.at_safe_point ? safe_count_ : unsafe_count_);
          return true;
        }) {}

  // Returns false if `done` is still false after the test's timeout.
  [[nodiscard]] bool SampleUntil(const std::function<bool()>& done,
                                 std::source_location location = std::source_location::current()) {
    constexpr useconds_t kSamplingIntervalMicros = 50;
    for (const Nanos deadline = GetTestDeadline(); !done(); usleep(kSamplingIntervalMicros)) {
      if (MonotonicNow() >= deadline) return false;
      const int before = thread_.handled_count();
      thread_.target().InterruptNow();
      thread_.WaitUntilHandled(before + 1, location);
    }
    return true;
  }

  // Takes `count` more samples, and returns how many of them are at a safe point.
  int CountSafeSamples(int count, std::source_location location = std::source_location::current()) {
    const int before = safe_count_;
    const int last = thread_.handled_count() + count;
    if (!SampleUntil([&] { return thread_.handled_count() == last; }, location)) {
      ReportTimeout(location);
    }
    return safe_count_ - before;
  }

  int safe_count() const { return safe_count_; }
  int unsafe_count() const { return unsafe_count_; }

 private:
  std::atomic<int> safe_count_{0};
  std::atomic<int> unsafe_count_{0};
  std::function<void()> on_safe_point_;
  AttachedThread thread_;
};

// Tests require only a majority, because a sample may hit the instructions around the call under
// test.
constexpr int kSampleCount = 40;
constexpr int kMajority = kSampleCount * 3 / 4;

TEST(SafePointsTest, UserCodeIsSafe) {
  EXPECT_EQ(Sampler(AttachedThread::Spin).CountSafeSamples(kSampleCount), kSampleCount);
}

TEST(SafePointsTest, MemoryAndStringRoutinesCalledFromUserCodeAreSafe) {
  std::string from(4 << 20, 'x');
  std::string to = from;
  const std::array<std::function<void()>, 5> steps = {
      [&] { DoNotOptimize(std::memset(to.data(), 'x', to.size())); },
      [&] { DoNotOptimize(std::memcpy(to.data(), from.data(), to.size())); },
      [&] { DoNotOptimize(std::memcmp(to.data(), from.data(), to.size())); },
      [&] { DoNotOptimize(std::strchr(to.c_str(), 'y')); },
      [&] { DoNotOptimize(std::strlen(to.c_str())); },
  };
  for (const auto& step : steps) EXPECT_GE(Sampler(step).CountSafeSamples(kSampleCount), kMajority);
}

TEST(SafePointsTest, MemoryRoutinesCalledFromLibcAreUnsafe) {
  const std::string text(4 << 20, 'x');
  std::string buffer(2 * text.size(), ' ');
  std::FILE* file = fmemopen(buffer.data(), buffer.size(), "w");
  {
    Sampler sampler([&] {
      std::rewind(file);  // NOLINT(bugprone-unsafe-functions): it cannot fail
      std::fputs(text.c_str(), file);
    });
    EXPECT_LE(sampler.CountSafeSamples(kSampleCount), kSampleCount - kMajority);
  }
  std::fclose(file);
}

TEST(SafePointsTest, RestartableSyscallIsSafe) {
  std::array<int, 2> pipe_fds{};
  ASSERT_EQ(pipe(pipe_fds.data()), 0);
  {
    Sampler sampler([&] {
      char byte = 0;
      DoNotOptimize(read(pipe_fds[0], &byte, 1));
    });
    EXPECT_GE(sampler.CountSafeSamples(kSampleCount), kMajority);
    close(pipe_fds[1]);
  }
  close(pipe_fds[0]);
}

TEST(SafePointsTest, SyscallThatReturnedEintrIsSafe) {
  EXPECT_GE(Sampler([] { poll(nullptr, 0, 100); }).CountSafeSamples(kSampleCount), kMajority);
}

TEST(SafePointsTest, MutexWaitIsSafe) {
  std::mutex mutex;
  mutex.lock();
  Sampler sampler([&] { const std::scoped_lock lock(mutex); });
  EXPECT_GE(sampler.CountSafeSamples(kSampleCount), kMajority);
  mutex.unlock();
}

TEST(SafePointsTest, ClockLoopHasSafeAndUnsafePoints) {
  Sampler sampler([] { DoNotOptimize(MonotonicNow()); });
  EXPECT_TRUE(sampler.SampleUntil(
      [&] { return sampler.safe_count() >= 3 && sampler.unsafe_count() >= 3; }));
}

// If a safe point is misreported, the handler deadlocks on the allocator's lock, and the wait for
// it times out.
TEST(SafePointsTest, HandlerCanAllocateAtSafePointOfAllocatingLoop) {
  const auto allocate = [] {
    void* block = std::calloc(1, 2000);  // This is too large for the thread's cache.
    DoNotOptimize(block);
    std::free(block);
  };
  Sampler sampler(allocate, allocate);
  EXPECT_TRUE(sampler.SampleUntil(
      [&] { return sampler.safe_count() >= 10 && sampler.unsafe_count() >= 100; }));
}

TEST(SafePointsTest, AllocatorSyscallsAreUnsafe) {
  Sampler sampler([] {
    void* block = std::malloc(64 << 20);  // This size always uses mmap.
    DoNotOptimize(block);
    std::free(block);
  });
  EXPECT_LE(sampler.CountSafeSamples(kSampleCount), kSampleCount - kMajority);
}

TEST(SignalContextTest, ReadsInterruptedRegisters) {
  std::atomic<std::uintptr_t> frame{0};
  std::atomic<std::uintptr_t> sp{0};
  std::atomic<std::uintptr_t> pc{0};
  AttachedThread thread(
      [&] {
        frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
        while (sp == 0) {
        }
      },
      [&](const Interruption& interruption) {
        pc = SignalContext(*interruption.context).pc();
        sp = SignalContext(*interruption.context).sp();
        return true;
      });
  WaitUntil([&] { return frame != 0; });
  thread.target().InterruptNow();
  thread.WaitUntilHandled(1);
  EXPECT_NEAR(sp, frame, 1024);
  EXPECT_NEAR(pc, reinterpret_cast<std::uintptr_t>(&RunForSeveralTicks), 16 << 20);
}

}  // namespace
}  // namespace weft::internal
