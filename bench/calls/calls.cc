#include "weft/bench/calls/calls.h"

#include <array>
#include <thread>
#include <utility>
#include <vector>

#include "weft/weft.h"

namespace weft::bench {

bool RegisterBenchmarks(std::initializer_list<CallBenchmark> benchmarks) {
  for (const CallBenchmark& call : benchmarks) {
    const auto run = [body = call.body](benchmark::State& state) {
      const int procs = static_cast<int>(state.range());
      procs == 0 ? body(state) : Run({.procs = procs}, [&] { body(state); });
    };
    auto* registered = benchmark::RegisterBenchmark(call.name, run)->UseRealTime();
    for (const int procs : call.procs) registered->Arg(procs);
  }
  return true;
}

int CountCallers(Callers callers) { return std::array{1, 100, 1, 2}[std::to_underlying(callers)]; }

void DistributeOperations(benchmark::State& state, Callers callers,
                          absl::FunctionRef<void(int caller_index, int operation_count)> work) {
  constexpr int kBatchSize = 200'000;  // Amortizes the cost of starting the callers.
  const int operations_per_caller = kBatchSize / CountCallers(callers);
  while (state.KeepRunningBatch(kBatchSize)) {
    std::vector<std::jthread> threads;
    WaitGroup group;
    for (int i = 0; i < CountCallers(callers); ++i) {
      group.Add();
      const auto run_caller = [&, i] {
        work(i, operations_per_caller);
        group.Done();
      };
      if (callers >= Callers::kOneThread) {
        threads.emplace_back(run_caller);
      } else {
        Go(run_caller);
      }
    }
  }
}

}  // namespace weft::bench
