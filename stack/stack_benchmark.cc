#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "benchmark/benchmark.h"
#include "weft/stack/allocator.h"
#include "weft/stack/cache.h"
#include "weft/stack/context.h"
#include "weft/stack/packer.h"
#include "weft/stack/segment.h"
#include "weft/stack/testing/kernel.h"
#include "weft/stack/usage.h"

namespace weft {
namespace {

constexpr std::size_t kLimit = 256 << 10;
constexpr std::size_t kLiveBytes = 352;  // The live size of a goroutine that waits on a channel.
constexpr std::size_t kBatchSize = 256;

struct Fixture {
  // Takes `count` stacks and writes to the top page of each.
  std::vector<Stack> TakeAndTouch(std::size_t count) {
    std::vector<Stack> stacks(count);
    for (Stack& stack : stacks) {
      stack = cache.Take();
      stack.top[-1] = std::byte{1};
    }
    return stacks;
  }

  std::unique_ptr<StackAllocator> allocator = MakeStackAllocator();
  StackCache cache{*allocator, kLimit};
};

std::byte* GetStackPointer(const Stack& stack) { return stack.top - kLiveBytes + kRedZoneSize; }

template <class Request, class Action>
void ForEachBatch(std::vector<Request>& requests, Action action) {
  for (std::size_t i = 0; i < requests.size(); i += kBatchSize) {
    action(std::span(requests).subspan(i, std::min(kBatchSize, requests.size() - i)));
  }
}

void BM_SwitchRoundTrip(benchmark::State& state) {
  static ExecutionContext main;
  Fixture fixture;
  ExecutionContext other;
  other.Prepare(fixture.cache.Take(), [](ExecutionContext* self) {
    for (;;) SwitchContext(*self, main);
  });
  for (auto _ : state) SwitchContext(main, other);
}
BENCHMARK(BM_SwitchRoundTrip);

void BM_TakeAndPut(benchmark::State& state) {
  Fixture fixture;
  for (auto _ : state) {
    Stack stack = fixture.cache.Take();
    benchmark::DoNotOptimize(stack.top);
    fixture.cache.Put(stack);
  }
}
BENCHMARK(BM_TakeAndPut);

void BM_ArmAndDisarm(benchmark::State& state) {
  Fixture fixture;
  const Stack stack = fixture.cache.Take();
  for (auto _ : state) {
    fixture.allocator->Arm(stack);
    fixture.allocator->Disarm(stack);
  }
}
BENCHMARK(BM_ArmAndDisarm);

void BM_RunOnSegment(benchmark::State& state) {
  Fixture fixture;
  StackSegment segment{fixture.cache.Take()};
  for (auto _ : state) RunOnSegment(segment, [] { benchmark::ClobberMemory(); });
}
BENCHMARK(BM_RunOnSegment);

// The remaining benchmarks run once over many stacks, and report the time for one stack.
constexpr int kStackCount = 200'000;

void BM_ColdStartAndFinish(benchmark::State& state) {
  Fixture fixture;
  const std::size_t initial_table_bytes = stack_testing::ReadProcStatusBytes("VmPTE");
  while (state.KeepRunningBatch(kStackCount)) {
    for (const Stack& stack : fixture.TakeAndTouch(kStackCount)) fixture.cache.Put(stack);
  }
  state.counters["table_bytes"] =
      static_cast<double>(stack_testing::ReadProcStatusBytes("VmPTE") - initial_table_bytes) /
      kStackCount;
}
BENCHMARK(BM_ColdStartAndFinish)->Iterations(kStackCount);

void BM_Trim(benchmark::State& state) {
  Fixture fixture;
  fixture.allocator->Free(fixture.TakeAndTouch(kStackCount));
  while (state.KeepRunningBatch(kStackCount)) {
    while (fixture.allocator->Trim()) {
    }
  }
}
BENCHMARK(BM_Trim)->Iterations(kStackCount);

void BM_ShrinkWithNothingToRelease(benchmark::State& state) {
  Fixture fixture;
  std::vector<ShrinkRequest> requests;
  for (const Stack& stack : fixture.TakeAndTouch(kStackCount)) {
    requests.push_back({stack, GetStackPointer(stack)});
  }
  while (state.KeepRunningBatch(kStackCount)) ForEachBatch(requests, ShrinkStacks);
}
BENCHMARK(BM_ShrinkWithNothingToRelease)->Iterations(kStackCount);

// Packs one stack in every `state.range(0)`. With 2, no packed stacks are adjacent.
void BM_Pack(benchmark::State& state) {
  Fixture fixture;
  StackPacker packer(*fixture.allocator);
  const std::vector<Stack> stacks = fixture.TakeAndTouch(kStackCount);
  std::vector<PackedStack> packed(kStackCount);
  std::vector<PackRequest> requests;
  for (std::size_t i = 0; i < kStackCount; i += state.range(0)) {
    requests.push_back({stacks[i], GetStackPointer(stacks[i]), &packed[i]});
  }
  while (state.KeepRunningBatch(std::ssize(requests))) {
    ForEachBatch(requests, [&](std::span<PackRequest> batch) { packer.Pack(batch); });
  }
  state.counters["store_bytes"] =
      static_cast<double>(packer.stats().store_bytes) / static_cast<double>(requests.size());
}
BENCHMARK(BM_Pack)->Arg(1)->Iterations(kStackCount);
BENCHMARK(BM_Pack)->Arg(2)->Iterations(kStackCount / 2);

}  // namespace
}  // namespace weft
