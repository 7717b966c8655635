// pprof_test.py checks the contents of profiles.

#include "weft/debug/profile.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/debug/labels.h"
#include "weft/debug/stats.h"
#include "weft/debug/test_support.h"
#include "weft/debug/trace.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/mutex.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr ProfileKind kProfileKinds[] = {ProfileKind::kCpu, ProfileKind::kBlock,
                                         ProfileKind::kMutex, ProfileKind::kWallClock};

Duration GetLabelCpuTime(std::string_view value) {
  for (const Stats::LabelCpuTime& total : ReadStats().label_cpu_times) {
    if (total.value == value) return total.cpu_time;
  }
  return {};
}

TEST(Profile, ErrorsNameTheCause) {
  for (const ProfileKind kind : kProfileKinds) {
    EXPECT_CONTAINS(StartProfile(kind, "/dev/null/\n").message(),
                    R"(profile to "/dev/null/\n": Not a directory)");
    EXPECT_TRUE(absl::IsInvalidArgument(StartProfile(kind, std::string("a\0b", 3))));
    EXPECT_TRUE(absl::IsFailedPrecondition(StopProfile(kind)));
    for (const Duration duration : {Duration(-1s), Duration(0), Duration(2h), Duration::max()}) {
      EXPECT_CONTAINS(RecordProfile(Context::Background(), kind, duration).status().message(),
                      "; it must be from 1ms to 1h");
    }
    ASSERT_TRUE(StartProfile(kind, "/dev/full").ok());
    EXPECT_CONTAINS(StartProfile(kind, "/dev/null").message(), "is already being recorded");
    EXPECT_CONTAINS(RecordProfile(Context::Background(), kind, 1ms).status().message(),
                    "is already being recorded");
    EXPECT_CONTAINS(StopProfile(kind).message(), "No space left on device");
  }
}

WEFT_TEST(Profile, CancellationEndsTheSession) {
  for (const ProfileKind kind : kProfileKinds) {
    const CancelScope scope(Context::Background(), 1ms);
    EXPECT_TRUE(absl::IsDeadlineExceeded(RecordProfile(scope.context(), kind, 1h).status()));
    EXPECT_TRUE(RecordProfile(Context::Background(), kind, 1ms).ok());
  }
  EXPECT_FALSE(internal::IsTracing());
}

WEFT_TEST(Profile, AllKindsStartAndStopUnderLoad) {
  std::atomic<bool> done = false;
  Mutex mutex;
  WaitGroup workers;
  for (int worker = 0; worker < 8; ++worker) {
    workers.Go([&] {
      for (int round = 0; !done; ++round) {
        const ScopedLabels labels("round", std::to_string(round % 10));
        const TraceRegion region("step");
        const std::lock_guard lock(mutex);
        SleepOrYield(round);
      }
    });
  }
  {
    WaitGroup recorders;
    for (const ProfileKind kind : kProfileKinds) {
      recorders.Go([kind] {
        for (int i = 0; i < 2; ++i)
          EXPECT_TRUE(RecordProfile(Context::Background(), kind, 9ms).ok());
      });
    }
    EXPECT_CONTAINS(RecordTrace(Context::Background(), 20ms).value_or(""), "Processors");
  }
  done = true;
}

TEST(CpuAccounting, TotalsTheTimeOfEachValue) {
  EXPECT_TRUE(absl::IsInvalidArgument(StartCpuAccounting({})));
  ASSERT_TRUE(StartCpuAccounting({"request"}).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(StartCpuAccounting({"request"})));
  weft::Run([] {
    const ScopedLabels labels({{"request", "search"}, {"id", "7"}});
    const Nanos start_time = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    BusyWaitUntil([] { return GetLabelCpuTime("search") >= 100ms; });
    EXPECT_GE(ReadClock(CLOCK_THREAD_CPUTIME_ID) - start_time, 70 * kMillisecond);
  });
  EXPECT_EQ(GetLabelCpuTime("7"), 0s);
  EXPECT_CONTAINS(ToPrometheus(ReadStats()),
                  R"(weft_label_cpu_seconds_total{key="request",value="search"} 0.)");
  EXPECT_TRUE(StopCpuAccounting().ok());
  EXPECT_TRUE(ReadStats().label_cpu_times.empty());
}

TEST(CpuSampler, InterruptsNoSystemCall) {
  ASSERT_TRUE(StartCpuAccounting({"request"}).ok());
  const ScopedLabels labels("request", "sleep");
  int failure_count = 0;
  BusyWaitUntil([&] {
    SpinFor(200us);
    const timespec duration = ToTimespec(kMicrosecond);
    if (syscall(SYS_nanosleep, &duration, nullptr) != 0) ++failure_count;
    return GetLabelCpuTime("sleep") >= 200ms;
  });
  EXPECT_EQ(failure_count, 0);
  EXPECT_TRUE(StopCpuAccounting().ok());
}

TEST(CpuSampler, ProgramsHandlerGetsOnlyItsOwnSignals) {
  static std::atomic<int> signal_count;
  signal_count = 0;
  const auto previous_handler = std::signal(SIGPROF, [](int /*signal*/) { ++signal_count; });
  ASSERT_TRUE(StartCpuAccounting({"request"}).ok());
  BusyWaitUntil([] { return GetLabelCpuTime("") >= 30ms; });
  EXPECT_TRUE(StopCpuAccounting().ok());
  std::raise(SIGPROF);
  EXPECT_EQ(signal_count, 1);
  std::signal(SIGPROF, previous_handler);
}

}  // namespace
}  // namespace weft
