#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>

#include "benchmark/benchmark.h"
#include "weft/base/fatal.h"
#include "weft/debug/internal/profiling_signal.h"
#include "weft/scheduler/extension/hooks.h"
#include "weft/weft.h"

namespace weft {
namespace {

// Calls `body` on the only goroutine. A trace is recorded meanwhile if the benchmark's argument
// is 1.
template <class F>
void RunTraced(benchmark::State& state, F body) {
  Run({.procs = 1}, [&] {
    const bool traced = state.range(0) != 0 && StartTrace("/dev/null").ok();
    body();
    if (traced) StopTrace().IgnoreError();
  });
}

void RecordEvent(benchmark::State& state) {
  RunTraced(state, [&] {
    for (auto _ : state) internal::TraceCounter("level", 1);
  });
}
BENCHMARK(RecordEvent)->ArgName("traced")->DenseRange(0, 1)->UseRealTime();

// Each handoff causes three events: a wake-up, a park and a run.
void RepeatHandoff(benchmark::State& state) {
  const Chan<int> messages;
  WaitGroup group;
  group.Go([&] {
    while (messages.Recv()) {
    }
  });
  group.Go([&] {
    for (auto _ : state) messages.Send(0);
    messages.Close();
  });
}

void ChannelHandoff(benchmark::State& state) {
  RunTraced(state, [&] { RepeatHandoff(state); });
}
BENCHMARK(ChannelHandoff)->ArgName("traced")->DenseRange(0, 1)->MeasureProcessCPUTime();

template <class F>
void RunProfiled(ProfileKind kind, F body) {
  Run({.procs = 1}, [&] {
    WEFT_CHECK(StartProfile(kind, "/dev/null").ok());
    body();
    WEFT_CHECK(StopProfile(kind).ok());
  });
}

template <ProfileKind kKind>
void ProfiledHandoff(benchmark::State& state) {
  RunProfiled(kKind, [&] { RepeatHandoff(state); });
}
BENCHMARK(ProfiledHandoff<ProfileKind::kBlock>)->MeasureProcessCPUTime();
BENCHMARK(ProfiledHandoff<ProfileKind::kMutex>)->MeasureProcessCPUTime();
BENCHMARK(ProfiledHandoff<ProfileKind::kWallClock>)->MeasureProcessCPUTime();

// Sends the signal of the CPU profiler's timer to the caller, below `depth` more frames.
[[gnu::noinline]] void TakeSampleAtDepth(std::int64_t depth) {
  if (depth != 0) {
    TakeSampleAtDepth(depth - 1);
    benchmark::ClobberMemory();  // Prevents a tail call.
    return;
  }
  siginfo_t info{};
  info.si_code = SI_TIMER;
  info.si_value = internal::MakeProfilingTimerEvent(gettid()).sigev_value;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), internal::kProfilingSignal, &info);
}

void CpuSample(benchmark::State& state) {
  RunProfiled(ProfileKind::kCpu, [&] {
    for (auto _ : state) TakeSampleAtDepth(state.range(0));
  });
}
BENCHMARK(CpuSample)->ArgName("depth")->Arg(20)->Arg(200)->MeasureProcessCPUTime();

void SetLabel(benchmark::State& state) {
  Run([&] {
    for (auto _ : state) const ScopedLabels labels("request", "search");
  });
}
BENCHMARK(SetLabel)->MeasureProcessCPUTime();

// The trace has 18,000 requests, each of which is a goroutine that waits twice.
void WriteSnapshot(benchmark::State& state, const char* file_name) {
  const std::string path =
      std::filesystem::temp_directory_path() / (std::to_string(getpid()) + file_name);
  Run({.procs = 2}, [&] {
    WEFT_CHECK(StartTrace("/dev/null", {.buffer_bytes = 16 << 20}).ok());
    for (int batch = 0; batch < 1800; ++batch) {
      WaitGroup group;
      for (int request = 0; request < 10; ++request) {
        group.Go([] {
          for (int wait = 0; wait < 2; ++wait) Sleep(std::chrono::microseconds(400));
        });
      }
    }
    for (auto _ : state) WEFT_CHECK(WriteTraceSnapshot(path).ok());
    WEFT_CHECK(StopTrace().ok());
  });
  state.counters["bytes"] = static_cast<double>(std::filesystem::file_size(path));
  std::filesystem::remove(path);
}
BENCHMARK_CAPTURE(WriteSnapshot, json, ".json")->Iterations(3)->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(WriteSnapshot, binary, ".pftrace")->Iterations(3)->MeasureProcessCPUTime();

// The argument is the size of the heap, in MiB. There are 1,000 leaks.
void FindLeaks(benchmark::State& state) {
  Run([&] {
    const std::string heap(state.range(0) << 20, 'x');
    for (int i = 0; i < 1000; ++i) Go([] { Chan<int>().Recv(); });
    while (ReadStats().goroutines.waiting < 1000) Sleep(std::chrono::milliseconds(10));
    for (auto _ : state) WEFT_CHECK(GetLeakProfile().ok());
    benchmark::DoNotOptimize(heap.data());
  });
}
BENCHMARK(FindLeaks)->Arg(1024)->Iterations(2)->MeasureProcessCPUTime();

template <auto kInspect>
void InspectParkedGoroutines(benchmark::State& state) {
  Run([&] {
    const Chan<int> chan;
    WaitGroup group;
    for (std::int64_t i = 0; i < state.range(0); ++i) group.Go([&] { chan.Recv(); });
    while (ReadStats().goroutines.waiting < state.range(0)) Sleep(std::chrono::milliseconds(10));
    for (auto _ : state) benchmark::DoNotOptimize(kInspect());
    chan.Close();
  });
}
BENCHMARK(InspectParkedGoroutines<DumpGoroutines>)
    ->Arg(100'000)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(InspectParkedGoroutines<ReadStats>)
    ->Arg(100'000)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace weft
