// The overhead of supporting ordinary C++. These workloads have no Go equivalents.

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <thread>
#include <vector>

#include "weft/base/clock.h"
#include "weft/bench/workload.h"
#include "weft/syscall/probe.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

Nanos ReadThreadCpuTime() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

// Uses `duration` of CPU time, regardless of preemption.
void ConsumeCpuTime(Duration duration) {
  for (const Nanos end = ReadThreadCpuTime() + duration.count(); ReadThreadCpuTime() < end;) {
    for (std::atomic<int> iterations = 0; iterations < 10'000;) ++iterations;
  }
}

template <class F>
double MeasureOnGoroutines(std::int64_t count, F body) {
  WaitGroup group;
  const Time start = Now();
  for (std::int64_t i = 0; i < count; ++i) group.Go(body);
  group.Wait();
  return GetNanosPerOperation(start, 1);
}

template <class F>
double MeasureOnThreads(int count, F body) {
  const Time start = Now();
  Blocking([&] {
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) thread = std::jthread(body);
  });
  return GetNanosPerOperation(start, 1);
}

void RunLongJob() { ConsumeCpuTime(20ms); }

// Returns the time of `n` jobs of 20 ms on goroutines, divided by their time on a pool that has one
// thread for each P.
double MeasureLongJobsTimeRatio(std::int64_t n) {
  std::atomic<std::int64_t> remaining_jobs = n;
  const double pool_time = MeasureOnThreads(Procs(), [&] {
    while (remaining_jobs-- > 0) RunLongJob();
  });
  return MeasureOnGoroutines(n, RunLongJob) / pool_time;
}

double MeasureLongJobsThreadCount(std::int64_t n) {
  MeasureOnGoroutines(n, RunLongJob);
  return CountThreads();
}

// Returns the time in which 64 goroutines each make `n` calls of 200 us, divided by the time in
// which 64 threads do.
template <void (*kCall)()>
double MeasureShortCallsTimeRatio(std::int64_t n) {
  const double thread_time = MeasureOnThreads(64, [n] {
    for (std::int64_t i = 0; i < n; ++i) kCall();
  });
  const double goroutine_time = MeasureOnGoroutines(64, [n] {
    for (std::int64_t i = 0; i < n; ++i) {
      kCall();
      Yield();
    }
  });
  return goroutine_time / thread_time;
}

void SleepThroughLibc() { usleep(200); }

void SleepWithRawSyscall() {
  const timespec duration = {.tv_sec = 0, .tv_nsec = 200'000};
  syscall(SYS_nanosleep, &duration, nullptr);
}

// Returns the percentage of a CPU that the runtime's own threads use while every P computes for `n`
// milliseconds.
double MeasureMonitorCpu(std::int64_t n) {
  const Duration duration = std::chrono::milliseconds(n);
  const Nanos before = ReadClock(CLOCK_PROCESS_CPUTIME_ID);
  const double elapsed = MeasureOnGoroutines(Procs(), [duration] { ConsumeCpuTime(duration); });
  const Nanos process_cpu_time = ReadClock(CLOCK_PROCESS_CPUTIME_ID) - before;
  return 100 * static_cast<double>(process_cpu_time - (Procs() * duration.count())) / elapsed;
}

// Returns the process's thread wake-ups per second while its only goroutine sleeps for `n` seconds.
double MeasureIdleWakeups(std::int64_t n) {
  const auto count_context_switches = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_nvcsw);
  };
  Sleep(100ms);
  const double before = count_context_switches();
  Sleep(std::chrono::seconds(n));
  return (count_context_switches() - before) / static_cast<double>(n);
}

const Registration kOverheadWorkloads({
    {"long_jobs_time", "x", 1000, MeasureLongJobsTimeRatio},
    {"long_jobs_threads", "threads", 1000, MeasureLongJobsThreadCount},
    {"libc_calls", "x", 8000, MeasureShortCallsTimeRatio<SleepThroughLibc>},
    {"raw_calls", "x", 8000, MeasureShortCallsTimeRatio<SleepWithRawSyscall>},
    {"monitor_cpu", "percent", 2000, MeasureMonitorCpu},
    {"idle_wakeups", "per_second", 3, MeasureIdleWakeups},
});

}  // namespace
}  // namespace weft::bench
