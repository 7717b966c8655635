// The C++ equivalents of the scheduling workloads in go/scheduling.go.

#include <array>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

double RunSpawn(std::int64_t n) {
  std::vector<char> flags(n);
  WaitGroup group;
  const Time start = Now();
  for (std::int64_t i = 0; i < n; ++i) {
    group.Add(1);
    Go([&, i] {
      flags[i] = 1;
      group.Done();
    });
  }
  group.Wait();
  const double result = GetNanosPerOperation(start, n);
  CheckResult(std::accumulate(flags.begin(), flags.end(), std::int64_t{0}), n);
  return result;
}

void RunSkynetNode(const Chan<std::int64_t>& out, std::int64_t first, std::int64_t size) {
  if (size == 1) {
    out.Send(first);
    return;
  }
  const Chan<std::int64_t> in(10);
  for (int i = 0; i < 10; ++i) {
    Go([in, i, first, size] { RunSkynetNode(in, first + (i * size / 10), size / 10); });
  }
  std::int64_t sum = 0;
  for (int i = 0; i < 10; ++i) sum += in.Recv().value_or(0);
  out.Send(sum);
}

double RunSkynet(std::int64_t n) {
  const Chan<std::int64_t> out(1);
  const Time start = Now();
  Go([out, n] { RunSkynetNode(out, 0, n); });
  CheckResult(out.Recv().value_or(-1), n * (n - 1) / 2);
  return GetNanosPerOperation(start, n);
}

std::int64_t ComputeFibonacci(std::int64_t n) {
  if (n < 2) return n;
  std::int64_t left = 0;
  WaitGroup group;
  group.Add(1);
  Go([&, n] {
    left = ComputeFibonacci(n - 1);
    group.Done();
  });
  const std::int64_t right = ComputeFibonacci(n - 2);
  group.Wait();
  return left + right;
}

double RunForkJoin(std::int64_t n) {
  std::int64_t expected = 0;
  std::int64_t next = 1;
  for (std::int64_t i = 0; i < n; ++i) expected = std::exchange(next, expected + next);
  const Time start = Now();
  CheckResult(ComputeFibonacci(n), expected);
  return GetNanosPerOperation(start, next - 1);
}

double RunYield(std::int64_t n) {
  WaitGroup group;
  const Time start = Now();
  for (int i = 0; i < 100; ++i) {
    group.Go([n] {
      for (std::int64_t round = 0; round < n / 100; ++round) Yield();
    });
  }
  group.Wait();
  return GetNanosPerOperation(start, n);
}

const Registration kSchedulingWorkloads({
    {"spawn", "ns", 2'000'000, RunSpawn},
    {"skynet", "ns", 1'000'000, RunSkynet},
    {"forkjoin", "ns", 28, RunForkJoin},
    {"yield", "ns", 4'000'000, RunYield},
});

}  // namespace
}  // namespace weft::bench
