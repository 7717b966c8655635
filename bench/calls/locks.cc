#include <cstdint>
#include <mutex>
#include <vector>

#include "weft/bench/calls/calls.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using enum Callers;

template <Callers kCallers>
void MutexLock(benchmark::State& state) {
  Mutex mutex;
  std::int64_t counter = 0;
  DistributeOperations(state, kCallers, [&](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) {
      const std::lock_guard lock(mutex);
      ++counter;
    }
  });
  benchmark::DoNotOptimize(counter);
}

template <int kWritePercent, Callers kCallers = kManyGoroutines>
void RWMutexLock(benchmark::State& state) {
  RWMutex mutex;
  std::int64_t counter = 0;
  DistributeOperations(state, kCallers, [&](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) {
      if (i * kWritePercent % 100 < kWritePercent) {
        const std::lock_guard lock(mutex);
        ++counter;
      } else {
        const ReaderLock lock(mutex);
        std::int64_t value = counter;
        benchmark::DoNotOptimize(value);
      }
    }
  });
}

void SemaphoreAcquire(benchmark::State& state) {
  Semaphore semaphore(4);
  DistributeOperations(state, kManyGoroutines, [&](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) {
      semaphore.Acquire();
      semaphore.Release();
    }
  });
}

// Each caller signals the next, in round-robin order.
template <Callers kCallers>
void CondSignal(benchmark::State& state) {
  const int caller_count = CountCallers(kCallers);
  Mutex mutex;
  std::vector<Cond> conditions(caller_count);
  int next_caller = 0;
  DistributeOperations(state, kCallers, [&](int caller_index, int operation_count) {
    const std::lock_guard lock(mutex);
    for (int i = 0; i < operation_count; ++i) {
      conditions[caller_index].Wait(mutex, [&] { return next_caller == caller_index; });
      next_caller = (caller_index + 1) % caller_count;
      conditions[next_caller].Signal();
    }
  });
}

void OnceDone(benchmark::State& state) {
  Once once;
  for (auto _ : state) once.Do([] {});
}

[[maybe_unused]] const bool kLockCallsRegistered = RegisterBenchmarks({
    {"MutexAlone", MutexLock<kOneGoroutine>, {1}},
    {"Mutex", MutexLock<kManyGoroutines>, {1, 2, 8}},
    {"MutexOnAThread", MutexLock<kOneThread>, {1}},
    {"MutexOnTwoThreads", MutexLock<kTwoThreads>, {1}},
    {"RWMutexReads", RWMutexLock<0>},
    {"RWMutexMixed", RWMutexLock<10>},
    {"RWMutexWrites", RWMutexLock<100>},
    {"RWMutexOnTwoThreads", RWMutexLock<10, kTwoThreads>, {1}},
    {"Semaphore", SemaphoreAcquire},
    {"Cond", CondSignal<kManyGoroutines>},
    {"CondOnTwoThreads", CondSignal<kTwoThreads>, {1}},
    {"Once", OnceDone, {1}},
});

}  // namespace
}  // namespace weft::bench
