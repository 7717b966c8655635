// Runs a workload of workloads.h on weft, or as serial code if THREADS is 0.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <print>

#include "absl/strings/numbers.h"
#include "weft/bench/fork_join/workloads.h"
#include "weft/weft.h"

namespace {

struct WeftLibrary {
  using Group = weft::WaitGroup;

  static void Invoke(const auto&... functions) { weft::ParallelInvoke(functions...); }
  static void For(std::size_t begin, std::size_t end, const auto& body) {
    weft::ParallelFor(begin, end, body);
  }

  static std::uint64_t ComputeFibonacciWithResults(int n) {
    if (n < 2) return n;
    weft::Future<std::uint64_t> left =
        weft::Async([n] { return ComputeFibonacciWithResults(n - 1); });
    const std::uint64_t right = ComputeFibonacciWithResults(n - 2);
    return left.Get() + right;
  }
};

struct SerialLibrary {
  struct Group {
    void Go(const auto& function) { function(); }
    void Wait() {}
  };

  static void Invoke(const auto&... functions) { (functions(), ...); }
  static void For(std::size_t begin, std::size_t end, const auto& body) {
    for (std::size_t index = begin; index != end; ++index) body(index);
  }

  static std::uint64_t ComputeFibonacciWithResults(int n) {
    return n < 2 ? n : ComputeFibonacciWithResults(n - 1) + ComputeFibonacciWithResults(n - 2);
  }
};

}  // namespace

int main(int argc, char** argv) {
  using weft::bench::ForkJoinWorkloads;
  int thread_count = 0;
  bool has_run = false;
  if (argc == 3 && absl::SimpleAtoi(argv[2], &thread_count)) {
    if (thread_count == 0) {
      has_run = ForkJoinWorkloads<SerialLibrary>::MeasureAndPrint(argv[1]);
    } else {
      weft::Run({.procs = thread_count},
                [&] { has_run = ForkJoinWorkloads<WeftLibrary>::MeasureAndPrint(argv[1]); });
    }
  }
  if (has_run) return 0;
  std::println(stderr,
               "usage: {} WORKLOAD THREADS; bench/compare_fork_join --help lists the workloads",
               argv[0]);
  return 2;
}
