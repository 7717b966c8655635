#include "weft/debug/stats.h"

#include <poll.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

#include "weft/debug/test_support.h"
#include "weft/debug/trace.h"
#include "weft/scheduler/blocking.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/scheduler/runtime.h"
#include "weft/scheduler/world.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

TEST(Stats, CountsGoroutinesByStateWithoutStoppingWorld) {
  weft::Run(MakeNonPreemptiveOptions(/*procs=*/1), [] {
    const Stats before = ReadStats();
    const Chan<int> chan;
    WaitGroup group;
    for (int i = 0; i < 5; ++i) group.Go([&] { WaitForClose(chan); });
    WaitForWaitingGoroutines(5);
    for (int i = 0; i < 3; ++i) group.Go([] {});
    const Stats stats = ReadStats();
    chan.Close();
    EXPECT_EQ(stats.goroutines.running, 1);
    EXPECT_EQ(stats.goroutines.waiting, 5);
    EXPECT_EQ(stats.goroutines.runnable, 3);
    EXPECT_EQ(stats.goroutines.total(), 9);
    EXPECT_EQ(stats.procs, 1);
    EXPECT_GE(stats.threads, 1);
    EXPECT_EQ(stats.local_queues.at(0) + stats.shared_queue, 3);
    EXPECT_GE(stats.stacks.resident_bytes, 6 * 4096);
    EXPECT_EQ(stats.stop_pauses.count(), before.stop_pauses.count());
  });
  EXPECT_EQ(ReadStats().goroutines.total(), 0);
}

TEST(Stats, CountsPreemptionsAndHandoffs) {
  weft::Run({.procs = 1}, [] {
    const Stats before = ReadStats();
    std::atomic<bool> done = false;
    WaitGroup group;
    group.Go([&] {
      while (!done) poll(nullptr, 0, 20);
    });
    SleepUntil([&] { return ReadStats().goroutines.syscall == 1; });
    EXPECT_GT(ReadStats().handoffs, before.handoffs);
    group.Go([&] {
      while (!done) Sleep(0s);
    });
    Yield();
    SleepUntil([&] { return ReadStats().preemptions > before.preemptions; });
    done = true;
  });
}

TEST(Stats, CountsSteals) {
  weft::Run(MakeNonPreemptiveOptions(/*procs=*/2), [] {
    const std::int64_t before = ReadStats().steals;
    // Until there is a second thread, sysmon may move the goroutine to the global queue instead.
    for (int round = 0; round < 100 && ReadStats().steals == before; ++round) {
      std::atomic<bool> ran = false;
      Go([&] { ran = true; });
      BusyWaitUntil([&] { return ran.load(); });
    }
    EXPECT_GT(ReadStats().steals, before);
  });
}

TEST(Stats, SamplesSchedulingLatencyWhenNoProcessorIsIdle) {
  weft::Run(MakeNonPreemptiveOptions(/*procs=*/1), [] {
    const auto count_slow_wakeups = [] {
      std::int64_t count = 0;
      for (const auto& bucket : ReadStats().scheduling_latency.buckets) {
        if (bucket.upper_bound >= 100us) count += bucket.count;
      }
      return count;
    };
    const std::int64_t before = count_slow_wakeups();
    const Chan<int> chan;
    WaitGroup group;
    group.Go([&] {
      while (chan.Recv()) {
      }
    });
    for (int i = 0; i < 2000; ++i) {
      Yield();
      chan.Send(i);
      SpinFor(100us);
    }
    chan.Close();
    EXPECT_GT(count_slow_wakeups(), before);
  });
}

WEFT_TEST(Stats, RecordsStopTheWorldPauses) {
  const Histogram before = ReadStats().stop_pauses;
  ASSERT_TRUE(StopTheWorld([] { std::this_thread::sleep_for(3ms); }).ok());
  const Histogram after = ReadStats().stop_pauses;
  EXPECT_EQ(after.count(), before.count() + 1);
  EXPECT_GE(after.sum - before.sum, 3ms);
  EXPECT_GE(after.Quantile(1), 3ms);
}

TEST(Stats, BucketsIncludeTheirUpperBound) {
  internal::DurationHistogram counts;
  for (const Nanos nanos : {0L, 128L, 129L, 256L, 3600 * kSecond}) {
    counts.Record(nanos);
  }
  EXPECT_EQ(counts.buckets[0], 2);
  EXPECT_EQ(counts.buckets[1], 2);
  EXPECT_EQ(counts.buckets.back(), 1);
}

TEST(Stats, ComputesQuantiles) {
  const Histogram histogram = {.buckets = {{1us, 0}, {2us, 90}, {4us, 10}, {8us, 0}}};
  EXPECT_EQ(histogram.Quantile(0), 2us);
  EXPECT_EQ(histogram.Quantile(0.9), 2us);
  EXPECT_EQ(histogram.Quantile(0.91), 4us);
  EXPECT_EQ(Histogram().Quantile(0.5), 0us);
}

TEST(Prometheus, WritesEachKindOfMetric) {
  static internal::CustomMetric cycles = {"test_cycles_total", "Cycles.", [] { return 3.0; }};
  static std::once_flag registered;
  std::call_once(registered, [] { internal::metrics.Register(cycles); });
  Stats stats = ReadStats();
  stats.goroutines.waiting = 7;
  stats.local_queues = {4, 5};
  stats.steals = 12'345'678'901;
  stats.stop_pauses = {.buckets = {{1us, 2}, {2us, 3}, {Duration::max(), 1}}, .sum = 1500ms};
  const std::string text = ToPrometheus(stats);
  EXPECT_CONTAINS(text, "\nweft_goroutines{state=\"waiting\"} 7\n");
  EXPECT_CONTAINS(text, "\nweft_local_queue_length{processor=\"1\"} 5\n");
  EXPECT_CONTAINS(text, "\n# TYPE weft_steals_total counter\nweft_steals_total 12345678901\n");
  EXPECT_CONTAINS(text, "\n# TYPE weft_test_cycles_total counter\nweft_test_cycles_total 3\n");
  EXPECT_CONTAINS(text, R"(
# TYPE weft_stop_pause_seconds histogram
weft_stop_pause_seconds_bucket{le="1e-06"} 2
weft_stop_pause_seconds_bucket{le="2e-06"} 5
weft_stop_pause_seconds_bucket{le="+Inf"} 6
weft_stop_pause_seconds_sum 1.5
weft_stop_pause_seconds_count 6
)");
}

// trace_test.py checks the contents of traces.
TEST(Trace, ReportsCauseOfEachFailure) {
  const std::string missing = testing::TempDir() + "/missing/trace.json";
  EXPECT_CONTAINS(StartTrace(missing).ToString(),
                  "missing/trace.json\": No such file or directory");
  EXPECT_CONTAINS(StartTrace(missing, {.buffer_bytes = 1}).ToString(), "buffer_bytes is 1;");
  EXPECT_CONTAINS(StopTrace().ToString(), "no trace is being recorded");
  ASSERT_TRUE(StartTrace("/dev/full").ok());
  EXPECT_CONTAINS(StartTrace("/dev/null").ToString(), "already being recorded");
  EXPECT_CONTAINS(StopTrace().ToString(), "No space left on device");
}

TEST(Trace, DistinguishesGoroutinesOfSuccessiveRuntimes) {
  const std::string path = testing::TempDir() + "/runs.json";
  ASSERT_TRUE(StartTrace(path).ok());
  for (const char* name : {"load", "serve"}) {
    weft::Run({.procs = 1}, [name] { WaitGroup().Go({.name = name}, [] {}); });
  }
  ASSERT_TRUE(StopTrace().ok());
  std::ostringstream trace;
  trace << std::ifstream(path).rdbuf();
  EXPECT_CONTAINS(trace.str(), "G2 load");
  EXPECT_CONTAINS(trace.str(), "G2 serve");
}

WEFT_TEST(Trace, StartsAndStopsWhileGoroutinesSwitch) {
  std::atomic<bool> done = false;
  std::atomic<std::int64_t> yield_count = 0;
  WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    group.Go({.name = "yielder"}, [&] {
      for (; !done; yield_count.fetch_add(1, std::memory_order_relaxed)) Yield();
    });
  }
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(StartTrace("/dev/null", {.buffer_bytes = std::size_t{4096} << (i % 2)}).ok());
    const std::int64_t target_count = yield_count + 200;  // These events overflow a buffer.
    YieldUntil([&] { return yield_count >= target_count; });
    EXPECT_TRUE(StopTrace().ok());
  }
  done = true;
}

WEFT_TEST(Stats, CountsProcessorInBlockingCall) {
  // A thread that is descheduled during the call loses its processor and is not counted, so retry.
  SleepUntil([] { return Blocking([] { return ReadStats().syscall_procs; }) == 1; });
  EXPECT_EQ(ReadStats().syscall_procs, 0);
}

}  // namespace
}  // namespace weft
