// Workloads with more work than CPU time. They are the C++ equivalents of go/overload.go.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <print>
#include <string>
#include <vector>

#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/net/net.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

// A fixed amount of computation, which takes longer if its goroutine is preempted.
class CpuWork {
 public:
  CpuWork() {
    for (int i = 0; i < 200; ++i) {
      const Time start = Now();
      Iterate(kCalibrationIterations);
      calibration_time_ = std::min(calibration_time_, Now() - start);
    }
  }

  void Run(Duration cpu_time) const {
    Iterate(cpu_time.count() * kCalibrationIterations / calibration_time_.count());
  }

  [[gnu::noinline]] static void Iterate(std::int64_t count) {
    std::uint64_t state = 1;
    for (std::int64_t i = 0; i < count; ++i) state = (state * 6364136223846793005) + 1;
    CHECK_NE(state, 0U);
  }

 private:
  static constexpr std::int64_t kCalibrationIterations = 50'000;

  Duration calibration_time_ = Duration::max();
};

// The jobs and the measurement both end after this time. In Go one sample can take minutes.
constexpr Duration kMaxLoadTime = 4s;

// Runs `body` while `job_count` goroutines each compute for `cpu_time`.
template <class F>
double RunBesideJobs(int job_count, Duration cpu_time, F body) {
  const CpuWork work;
  const Time end_time = Now() + kMaxLoadTime;
  std::atomic<bool> stop = false;
  WaitGroup jobs;
  for (int i = 0; i < job_count; ++i) {
    jobs.Go([&] {
      for (Duration done{}; done < cpu_time && !stop && Now() < end_time; done += 1ms) {
        work.Run(1ms);
      }
    });
  }
  const double result = body(end_time);
  stop = true;
  return result;
}

// Returns a percentile of the time, in microseconds, by which `wait` exceeds `expected`.
template <class F>
double MeasureDelay(std::int64_t n, Time end_time, Duration expected, int percent, F wait) {
  // The jobs may already have delayed the caller until their end.
  if (Now() >= end_time) return GetPercentileMicros({kMaxLoadTime}, percent);
  std::vector<Duration> delays;
  do {
    const Time start = Now();
    wait();
    delays.push_back(Now() - start - expected);
  } while (std::ssize(delays) < n && Now() < end_time);
  return GetPercentileMicros(delays, percent);
}

double RunStringChannel(std::int64_t n) {
  constexpr int kGoroutinesPerSide = 100;
  const Chan<std::string> chan(64);
  std::atomic<std::int64_t> total_size = 0;
  WaitGroup senders;
  WaitGroup receivers;
  const Time start = Now();
  for (int i = 0; i < kGoroutinesPerSide; ++i) {
    senders.Go([&] {
      for (std::int64_t j = 0; j < n / kGoroutinesPerSide; ++j) chan.Send(std::string(12, 'x'));
    });
    receivers.Go([&] {
      std::int64_t size = 0;
      for (const std::string& message : chan) size += std::ssize(message);
      total_size += size;
    });
  }
  senders.Wait();
  chan.Close();
  receivers.Wait();
  CheckResult(total_size, n / kGoroutinesPerSide * kGoroutinesPerSide * 12);
  return GetNanosPerOperation(start, n);
}

double RunSleepBesideJobs(std::int64_t n) {
  return RunBesideJobs(5'000, 50ms, [n](Time end_time) {
    return MeasureDelay(n, end_time, 5ms, 99, [] { Sleep(5ms); });
  });
}

double RunCallBesideLoops(std::int64_t n) {
  return RunBesideJobs(100, 1h, [n](Time end_time) {
    Sleep(100ms);
    return MeasureDelay(n, end_time, 2ms, 50, [] { poll(nullptr, 0, 2); });
  });
}

double RunDeadlineBesideJobs(std::int64_t n) {
  net::Listener listener = net::Listen("tcp", "127.0.0.1:0").value();
  net::Conn client = net::Dial("tcp", listener.address()).value();
  return RunBesideJobs(5'000, 20ms, [&](Time end_time) {
    return MeasureDelay(n, end_time, 10ms, 99, [&] {
      std::array<char, 1> buffer;
      client.SetReadDeadline(Now() + 10ms);
      CHECK(absl::IsDeadlineExceeded(client.Read(buffer).status()));
    });
  });
}

double RunJobsBesideSleeper(std::int64_t n) {
  std::atomic<std::int64_t> remaining_count = n;
  WaitGroup jobs;
  const Time start = Now();
  for (std::int64_t i = 0; i < n; ++i) {
    jobs.Go([&] {
      CpuWork::Iterate(10'000'000);
      --remaining_count;
    });
  }
  while (remaining_count != 0) Sleep(5ms);
  return GetNanosPerOperation(start, n) / 1e3;
}

double CountHandlerThreads(std::int64_t n) {
  const CpuWork work;
  std::atomic<bool> stop = false;
  WaitGroup handlers;
  for (std::int64_t i = 0; i < n; ++i) {
    handlers.Go([&, i] {
      while (!stop) {
        Sleep(std::chrono::milliseconds(1 + (i * 7 % 300)));
        work.Run(3ms);
      }
    });
  }
  Sleep(2s);
  const auto thread_count =
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  stop = true;
  return static_cast<double>(thread_count);
}

double MeasureYieldImbalance(std::int64_t n) {
  constexpr int kMeanRunCount = 20;
  const CpuWork work;
  std::vector<int> run_counts(n);
  std::atomic<std::int64_t> total = 0;
  WaitGroup group;
  for (int& run_count : run_counts) {
    group.Go([&] {
      for (; ++total <= n * kMeanRunCount; Yield()) {
        work.Run(10us);
        ++run_count;
      }
    });
  }
  group.Wait();
  return 100.0 * std::ranges::max(run_counts) / kMeanRunCount;
}

// The server for load_generator.cc. It prints its address, and serves until standard input ends.
// Each request is one byte, which gives its CPU time in units of 100 us.
double Serve(std::int64_t /*n*/) {
  static const CpuWork work;
  net::Listener listener = net::Listen("tcp", "127.0.0.1:0").value();
  std::println("{}", listener.address());
  std::fflush(stdout);
  Go([listener = std::move(listener)]() mutable {
    for (;;) {
      Go([connection = listener.Accept().value()]() mutable {
        for (std::array<char, 1> request; connection.Read(request).value_or(0) != 0;) {
          work.Run(static_cast<unsigned char>(request[0]) * 100us);
          connection.Write({request.data(), request.size()}).IgnoreError();
        }
      });
    }
  });
  for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
  }
  return 0;
}

const Registration kOverloadWorkloads({
    {"string_channel", "ns", 4'000'000, RunStringChannel},
    {"sleep_beside_jobs", "us", 100, RunSleepBesideJobs},
    {"call_beside_loops", "us", 5, RunCallBesideLoops},
    {"deadline_beside_jobs", "us", 100, RunDeadlineBesideJobs},
    {"jobs_beside_sleeper", "us", 100, RunJobsBesideSleeper},
    {"handler_threads", "threads", 300, CountHandlerThreads},
    {"yield_imbalance", "%", 5'000, MeasureYieldImbalance},
    {"serve", "none", 1, Serve},
});

}  // namespace
}  // namespace weft::bench
