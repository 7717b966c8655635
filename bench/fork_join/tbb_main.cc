// Runs a workload of workloads.h on oneTBB. bench/compare_fork_join compiles this file.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_group.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <print>

#include "workloads.h"

namespace {

struct TbbLibrary {
  struct Group : tbb::task_group {
    void Go(const auto& function) { run(function); }
    void Wait() { wait(); }
  };

  static void Invoke(const auto&... functions) { tbb::parallel_invoke(functions...); }
  static void For(std::size_t begin, std::size_t end, const auto& body) {
    tbb::parallel_for(begin, end, body);
  }

  // oneTBB has no futures.
  static std::uint64_t ComputeFibonacciWithResults(int n) {
    if (n < 2) return n;
    std::uint64_t left = 0;
    tbb::task_group group;
    group.run([&left, n] { left = ComputeFibonacciWithResults(n - 1); });
    const std::uint64_t right = ComputeFibonacciWithResults(n - 2);
    group.wait();
    return left + right;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (const long thread_count = argc == 3 ? std::strtol(argv[2], nullptr, 10) : 0;
      thread_count > 0) {
    const tbb::global_control control(tbb::global_control::max_allowed_parallelism, thread_count);
    if (weft::bench::ForkJoinWorkloads<TbbLibrary>::MeasureAndPrint(argv[1])) return 0;
  }
  std::println(stderr, "usage: {} WORKLOAD THREADS", argv[0]);
  return 2;
}
