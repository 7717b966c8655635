// trace_test.py checks the contents of traces.

#include <atomic>
#include <chrono>
#include <fstream>
#include <iterator>
#include <string>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "weft/debug/test_support.h"
#include "weft/debug/trace.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/chan.h"
#include "weft/sync/context.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

std::string TakeSnapshot(AnyDuration window) {
  const std::string path = testing::TempDir() + "/snapshot.json";
  EXPECT_TRUE(WriteTraceSnapshot(path, window).ok());
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(FlightRecorder, ErrorsNameTheCause) {
  EXPECT_CONTAINS(WriteTraceSnapshot("/dev/null").message(), "no trace is being recorded");
  EXPECT_CONTAINS(StartTrace("/dev/null", {.latency_threshold = 0s}).message(),
                  "latency_threshold is 0; it must be positive");
  EXPECT_CONTAINS(RecordTrace(Context::Background(), 2h).status().message(), "the duration is 2h");
  ASSERT_TRUE(StartTrace("/dev/null").ok());
  EXPECT_CONTAINS(WriteTraceSnapshot("/dev/null", -1s).message(), "window is -1s");
  EXPECT_CONTAINS(WriteTraceSnapshot("/dev/null/x").message(), "Not a directory");
  EXPECT_TRUE(StopTrace().ok());
}

WEFT_TEST(FlightRecorder, SnapshotHasOnlyItsWindowAndTracingContinues) {
  ASSERT_TRUE(StartTrace("/dev/null").ok());
  {
    const TraceRegion region("first region");
  }
  EXPECT_CONTAINS(TakeSnapshot(1h), "first region");
  Sleep(20ms);
  const TraceRegion open_region("second region");
  RunOnPlainThread([] { const TraceRegion region("thread's region"); });
  const std::string recent = TakeSnapshot(10ms);
  EXPECT_NOT_CONTAINS(recent, "first region");
  EXPECT_CONTAINS(recent, "second region");
  EXPECT_CONTAINS(TakeSnapshot(1h), "thread's region");
  EXPECT_TRUE(StopTrace().ok());
}

WEFT_TEST(FlightRecorder, SnapshotsAreIntactWhileSmallBuffersWrap) {
  ASSERT_TRUE(StartTrace("/dev/null", {.buffer_bytes = 4096}).ok());
  std::atomic<bool> done = false;
  WaitGroup group;
  for (int worker = 0; worker < 2; ++worker) {
    group.Go([&, name = std::string(100, static_cast<char>('a' + worker))] {
      while (!done) {
        const TraceRegion region(name);
        Yield();
      }
    });
  }
  for (int round = 0; round < 20; ++round) {
    const std::string trace = TakeSnapshot(1h);
    EXPECT_TRUE(trace.ends_with("]}\n"));
    // A torn name would mix the two letters, or contain bytes that are escaped.
    for (const char* torn_text : {"aab", "bba", "\\"}) EXPECT_NOT_CONTAINS(trace, torn_text);
    Yield();
  }
  done = true;
  EXPECT_TRUE(StopTrace().ok());
}

TEST(FlightRecorder, CallbackSeesTheCauseOfHighLatency) {
  const Chan<std::string> snapshots(1);
  const auto on_high_latency = [&](Duration latency) {
    EXPECT_GT(latency, 20ms);
    std::ignore = snapshots.TrySend(TakeSnapshot(1h));
  };
  weft::Run({.procs = 1}, [&] {
    ASSERT_TRUE(
        StartTrace("/dev/null", {.on_high_latency = on_high_latency, .latency_threshold = 20ms})
            .ok());
    {
      WaitGroup group;
      const NoPreempt no_preemption;
      const TraceRegion region("long computation");
      group.Go([] {});
      SpinFor(30ms);
    }
    EXPECT_CONTAINS(*snapshots.Recv(), "long computation");
    EXPECT_TRUE(StopTrace().ok());
  });
}

}  // namespace
}  // namespace weft
