#include <array>
#include <chrono>
#include <cstddef>

#include "weft/bench/calls/calls.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using enum Callers;

template <std::size_t kBytes, Callers kCallers = kOneGoroutine>
void Spawn(benchmark::State& state) {
  DistributeOperations(state, kCallers, [](int, int operation_count) {
    WaitGroup group;
    for (int i = 0; i < operation_count; ++i) {
      group.Go(
          [payload = std::array<char, kBytes>{}]() mutable { benchmark::DoNotOptimize(payload); });
    }
  });
}

void SpawnNamed(benchmark::State& state) {
  DistributeOperations(state, kOneGoroutine, [](int, int operation_count) {
    WaitGroup group;
    for (int i = 0; i < operation_count; ++i) group.Go({.name = "worker"}, [] {});
  });
}

template <int kLimit>
void GroupGo(benchmark::State& state) {
  DistributeOperations(state, kOneGoroutine, [&](int, int operation_count) {
    Group group;
    group.SetLimit(kLimit);
    for (int i = 0; i < operation_count; ++i) group.Go([] { return absl::OkStatus(); });
    if (!group.Wait().ok()) state.SkipWithError("the group failed");
  });
}

template <Callers kCallers>
void AsyncGet(benchmark::State& state) {
  DistributeOperations(state, kCallers, [](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) {
      benchmark::DoNotOptimize(Async([i] { return i; }).Get());
    }
  });
}

void YieldConcurrently(benchmark::State& state) {
  DistributeOperations(state, kManyGoroutines, [](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) Yield();
  });
}

void SleepConcurrently(benchmark::State& state) {
  DistributeOperations(state, kManyGoroutines, [](int, int operation_count) {
    for (int i = 0; i < operation_count; ++i) Sleep(std::chrono::nanoseconds(1));
  });
}

void IncrementGoroutineLocal(benchmark::State& state) {
  GoroutineLocal<int> local;
  for (auto _ : state) benchmark::DoNotOptimize(++*local);
}

void PinAndUnpinThread(benchmark::State& state) {
  for (auto _ : state) {
    const ThreadPin pin;
    benchmark::ClobberMemory();
  }
}

void PinnedPingPong(benchmark::State& state) {
  const Chan<int> requests;
  const Chan<int> replies;
  Go({.pin_thread = true}, [=] {
    for (const int value : requests) replies.Send(value);
  });
  for (auto _ : state) {
    requests.Send(1);
    replies.Recv();
  }
  requests.Close();
}

void StartAndStopRuntime(benchmark::State& state) {
  for (auto _ : state) Run([] {});
}

[[maybe_unused]] const bool kGoroutineCallsRegistered = RegisterBenchmarks({
    {"Spawn", Spawn<8>, {1, 2, 8}},
    {"Spawn1KiBClosure", Spawn<1024>},
    {"SpawnNamed", SpawnNamed},
    {"SpawnFromAThread", Spawn<8, kOneThread>},
    {"Group", GroupGo<-1>},
    {"GroupOf16", GroupGo<16>},
    {"Async", AsyncGet<kOneGoroutine>},
    {"AsyncFromAThread", AsyncGet<kOneThread>, {1}},
    {"Yield", YieldConcurrently, {1, 2, 8}},
    {"Sleep", SleepConcurrently},
    {"GoroutineLocal", IncrementGoroutineLocal, {1}},
    {"ThreadPin", PinAndUnpinThread, {1}},
    {"PinnedPingPong", PinnedPingPong},
    {"StartAndStop", StartAndStopRuntime, {0}},
});

}  // namespace
}  // namespace weft::bench
