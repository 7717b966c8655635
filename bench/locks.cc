#include <cstdint>
#include <mutex>

#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

// 100 goroutines increment one counter under one mutex. Returns nanoseconds per increment.
double RunContendedMutex(std::int64_t n) {
  Mutex mutex;
  WaitGroup group;
  std::int64_t counter = 0;
  const Time start = Now();
  for (int i = 0; i < 100; ++i) {
    group.Go([&, n] {
      for (std::int64_t j = 0; j < n / 100; ++j) {
        const std::lock_guard lock(mutex);
        ++counter;
      }
    });
  }
  group.Wait();
  CheckResult(counter, n / 100 * 100);
  return GetNanosPerOperation(start, n);
}

const Registration kLockWorkloads({{"mutex", "ns", 8'000'000, RunContendedMutex}});

}  // namespace
}  // namespace weft::bench
