// Workloads that depend on one of the scheduler's heuristics; docs/scheduling.md says which. Each
// returns microseconds.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "glog/logging.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr GoOptions kBackground = {.priority = Priority::kBackground};

double GetMicrosPerOperation(Time start, std::int64_t operation_count) {
  return GetNanosPerOperation(start, operation_count) / 1e3;
}

void ComputeUntil(const std::atomic<bool>& stop, Duration max_duration) {
  for (const Time end = Now() + max_duration; !stop && Now() < end;) {
  }
}

// A background goroutine takes `n` steps while normal ones occupy every processor.
double RunBackgroundBesideLoops(std::int64_t n) {
  std::atomic<bool> stop = false;
  WaitGroup group;
  for (int i = 0; i < 2 * Procs(); ++i) group.Go([&] { ComputeUntil(stop, 5s); });
  const Time start = Now();
  group.Go(kBackground, [&] {
    for (std::int64_t i = 0; i < n; ++i) Yield();
    stop = true;
  });
  group.Wait();
  return GetMicrosPerOperation(start, 1);
}

// A goroutine yields `n` times beside pairs that keep waking each other.
double RunYieldBesidePingPong(std::int64_t n) {
  std::atomic<bool> stop = false;
  WaitGroup group;
  const Time start = Now();
  for (int i = 0; i < Procs(); ++i) {
    const Chan<int> chan;
    group.Go([&, chan] {
      while (!stop && Now() - start < 5s) chan.Send(1);
      chan.Close();
    });
    group.Go([chan] {
      while (chan.Recv()) {
      }
    });
  }
  for (std::int64_t i = 0; i < n; ++i) Yield();
  stop = true;
  return GetMicrosPerOperation(start, n);
}

void SpawnSuccessor(WaitGroup& group, const std::atomic<bool>& stop, Time end) {
  if (!stop && Now() < end) group.Go([&group, &stop, end] { SpawnSuccessor(group, stop, end); });
}

// A child waits under `n` chains of younger goroutines, each of which starts its successor.
double RunChildUnderSpawnChains(std::int64_t n) {
  std::atomic<bool> stop = false;
  WaitGroup group;
  const Time start = Now();
  group.Go([&] {
    group.Go([&] { stop = true; });
    for (std::int64_t i = 0; i < n; ++i) SpawnSuccessor(group, stop, start + 5s);
  });
  group.Wait();
  return GetMicrosPerOperation(start, 1);
}

// A goroutine locks a mutex whose background holder is queued behind `n` other background jobs.
double RunLockHeldByBackground(std::int64_t n) {
  Mutex mutex;
  std::atomic<bool> stop = false;
  const Chan<int> locked(1);
  WaitGroup group;
  group.Go(kBackground, [&] {
    const std::lock_guard lock(mutex);
    for (std::int64_t i = 0; i < n; ++i) group.Go([&] { ComputeUntil(stop, 500us); });
    locked.Send(1);
    Sleep(1ms);
    Yield();
    Yield();
  });
  locked.Recv();
  const Time start = Now();
  const std::lock_guard lock(mutex);
  stop = true;
  return GetMicrosPerOperation(start, 1);
}

// The time of a 10 ms sleep while blocked calls occupy `n` threads. Pass --max_threads=n.
double RunSleepAtThreadLimit(std::int64_t n) {
  std::array<int, 2> pipe_fds;
  PCHECK(pipe(pipe_fds.data()) == 0);
  WaitGroup group;
  for (std::int64_t i = 0; i < n + 10; ++i) {
    group.Go([&] {
      char byte;
      PCHECK(read(pipe_fds[0], &byte, 1) == 0);
    });
  }
  while (ReadStats().goroutines.syscall < n - Procs()) Sleep(50ms);
  const Time start = Now();
  Sleep(10ms);
  const double result = GetMicrosPerOperation(start, 1);
  close(pipe_fds[1]);
  group.Wait();
  close(pipe_fds[0]);
  return result;
}

const Registration kHeuristicWorkloads({
    {"background_beside_loops", "us", 100, RunBackgroundBesideLoops},
    {"yield_beside_pingpong", "us", 200, RunYieldBesidePingPong},
    {"child_under_spawn_chains", "us", 16, RunChildUnderSpawnChains},
    {"lock_held_by_background", "us", 2'000, RunLockHeldByBackground},
    {"sleep_at_thread_limit", "us", 10'000, RunSleepAtThreadLimit},
});

}  // namespace
}  // namespace weft::bench
