// Micro-benchmarks of the public calls. go/calls has the Go equivalents, under the same names.

#ifndef WEFT_BENCH_CALLS_CALLS_H_
#define WEFT_BENCH_CALLS_CALLS_H_

#include <initializer_list>

#include "absl/functional/function_ref.h"
#include "benchmark/benchmark.h"

namespace weft::bench {

struct CallBenchmark {
  const char* name;
  void (*body)(benchmark::State& state);
  // `body` runs as the main goroutine at each of these numbers of Ps. At 0 it runs on a plain
  // thread, with no runtime.
  std::initializer_list<int> procs = {1, 2};
};

// Returns true, so that a global's initializer can call it.
bool RegisterBenchmarks(std::initializer_list<CallBenchmark> benchmarks);

enum class Callers { kOneGoroutine, kManyGoroutines, kOneThread, kTwoThreads };

int CountCallers(Callers callers);

// Divides the operations among `callers`, so the reported result is the wall time per operation.
void DistributeOperations(benchmark::State& state, Callers callers,
                          absl::FunctionRef<void(int caller_index, int operation_count)> work);

}  // namespace weft::bench

#endif  // WEFT_BENCH_CALLS_CALLS_H_
