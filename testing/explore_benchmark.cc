// Measures the number of schedules that Explore runs per second.

#include <chrono>
#include <cstdint>
#include <mutex>

#include "benchmark/benchmark.h"
#include "weft/testing/simulate.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Three workers share ten jobs and a mutex, under a timeout.
void WorkerPool() {
  const Chan<int> jobs(2);
  Mutex mutex;
  int sum = 0;
  WaitGroup workers;
  for (int i = 0; i < 3; ++i) {
    workers.Go([&] {
      for (const int job : jobs) {
        Sleep(job * 1ms);
        const std::lock_guard lock(mutex);
        sum += job;
      }
    });
  }
  for (int job = 0; job < 10; ++job) Select(OnSend(jobs, job, [] {}), OnTimeout(1s, [] {}));
  jobs.Close();
  workers.Wait();
  benchmark::DoNotOptimize(sum);
}

void DayOfSleeps() {
  for (int hour = 0; hour < 24; ++hour) Sleep(1h);
}

void SkipOnError(benchmark::State& state, const absl::Status& status) {
  if (!status.ok()) state.SkipWithError(status.ToString().c_str());
}

void Explore(benchmark::State& state, void (*body)()) {
  constexpr int kRunCount = 1000;
  while (state.KeepRunningBatch(kRunCount)) SkipOnError(state, sim::Explore(kRunCount, body));
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK_CAPTURE(Explore, WorkerPool, &WorkerPool);
BENCHMARK_CAPTURE(Explore, DayOfSleeps, &DayOfSleeps);

// Each iteration includes the setup that Explore does only once.
void Simulate(benchmark::State& state, void (*body)()) {
  for (std::uint64_t seed = 0; state.KeepRunning(); ++seed) {
    SkipOnError(state, sim::Simulate(seed, body));
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK_CAPTURE(Simulate, DayOfSleeps, &DayOfSleeps);

}  // namespace
}  // namespace weft
