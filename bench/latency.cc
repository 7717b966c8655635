// The C++ equivalents of the workloads in go/latency.go.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <vector>

#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

// Runs `body` while `count` goroutines spin in a loop that makes no call. With kCooperative, the
// loop calls PreemptPoint.
template <bool kCooperative = false, class F>
double RunWithBusyGoroutines(int count, F body) {
  std::atomic<bool> stop = false;
  WaitGroup busy_goroutines;
  for (int i = 0; i < count; ++i) {
    busy_goroutines.Go([&] {
      while (!stop) {
        if constexpr (kCooperative) PreemptPoint();
      }
    });
  }
  const double result = body();
  stop = true;
  busy_goroutines.Wait();
  return result;
}

std::vector<Duration> MeasureSleepDelays(std::int64_t n, Duration sleep_duration) {
  std::vector<Duration> delays(n);
  for (Duration& delay : delays) {
    const Time start = Now();
    Sleep(sleep_duration);
    delay = Now() - start - sleep_duration;
  }
  return delays;
}

double RunSleepLatency(std::int64_t n) {
  return GetPercentileMicros(MeasureSleepDelays(n, 200us), 50);
}

template <bool kCooperative>
double RunSleepLatencyUnderLoad(std::int64_t n) {
  return RunWithBusyGoroutines<kCooperative>(
      2 * Procs(), [n] { return GetPercentileMicros(MeasureSleepDelays(n, 1ms), 90); });
}

double RunShortSyscall(std::int64_t n) {
  const Time start = Now();
  for (std::int64_t i = 0; i < n; ++i) Blocking([] { return syscall(SYS_getppid); });
  return GetNanosPerOperation(start, n);
}

double RunHandoff(std::int64_t n) {
  const int procs = Procs();
  std::vector<Duration> latencies(n);
  for (Duration& latency : latencies) {
    std::atomic<int> entered_count = 0;
    WaitGroup group;
    for (int i = 0; i < procs; ++i) {
      group.Go([&] {
        if (++entered_count == procs) group.Go([&, start = Now()] { latency = Now() - start; });
        timespec sleep_duration = {.tv_sec = 0, .tv_nsec = 5'000'000};
        while (Blocking([&] { return nanosleep(&sleep_duration, &sleep_duration); }) != 0 &&
               errno == EINTR) {
        }
      });
    }
    group.Wait();
  }
  return GetPercentileMicros(latencies, 50);
}

double RunStopTheWorld(std::int64_t n) {
  return RunWithBusyGoroutines(Procs() - 1, [n] {
    std::vector<Duration> pauses(n);
    for (Duration& pause : pauses) {
      Sleep(1ms);
      const Time start = Now();
      const absl::Status status = StopTheWorld([] {});
      pause = Now() - start;
      CHECK(status.ok()) << status;
    }
    return GetPercentileMicros(pauses, 50);
  });
}

const Registration kLatencyWorkloads({
    {"sleep_late", "us", 500, RunSleepLatency},
    {"hog_late", "us", 100, RunSleepLatencyUnderLoad<false>},
    {"polite_hog_late", "us", 100, RunSleepLatencyUnderLoad<true>},
    {"syscall", "ns", 2'000'000, RunShortSyscall},
    {"handoff", "us", 100, RunHandoff},
    {"stw", "us", 300, RunStopTheWorld},
});

}  // namespace
}  // namespace weft::bench
