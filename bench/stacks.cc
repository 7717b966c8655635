#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>

#include "absl/functional/function_ref.h"
#include "weft/bench/workload.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

[[gnu::noinline]] int Recurse(int depth) {
  // `frame` is cleared in two halves, because GCC would clear the whole array with `rep stos`,
  // which costs more than the call.
  std::array<char, 128> frame;
  std::fill_n(frame.begin(), 64, 0);
  std::fill_n(frame.begin() + 64, 64, 0);
  frame[depth % 128] = 1;
  asm volatile("" : : "r"(frame.data()) : "memory");  // Prevents the elimination of `frame`.
  if (depth == 0) return 0;
  const int callee_result = Recurse(depth - 1);
  return callee_result + frame[depth % 128];
}

// `n` goroutines run in sequence, and each recurses through 1,000 frames of 128 bytes. Returns
// nanoseconds per goroutine.
double RunDeepStack(std::int64_t n) {
  const Chan<int> done;
  const Time start = Now();
  for (std::int64_t i = 0; i < n; ++i) {
    Go([&done] { done.Send(Recurse(1000)); });
    CheckResult(done.Recv().value_or(0), 1000);
  }
  return GetNanosPerOperation(start, n);
}

// Starts `n` goroutines, calls `while_parked` once all wait on one channel, then releases them.
void ParkAll(std::int64_t n, const GoOptions& options, absl::FunctionRef<void()> while_parked) {
  const Chan<bool> release;
  WaitGroup started;
  WaitGroup finished;
  started.Add(static_cast<int>(n));
  for (std::int64_t i = 0; i < n; ++i) {
    finished.Go(options, [&] {
      started.Done();
      release.Recv();
    });
  }
  started.Wait();
  while_parked();
  release.Close();
  finished.Wait();
}

// Starts, parks, wakes and finishes `n` goroutines that are all alive at once, with no cached
// stacks. Returns nanoseconds per goroutine.
double RunParkWake(std::int64_t n) {
  const Time start = Now();
  ParkAll(n, {}, [] {});
  return GetNanosPerOperation(start, n);
}

std::int64_t ReadMemoryFootprint() {
  std::ifstream status("/proc/self/status");
  std::int64_t total = 0;
  for (std::string token; status >> token;) {
    std::int64_t kibibytes = 0;
    if (token == "VmRSS:" || token == "VmPTE:") status >> kibibytes;
    total += kibibytes * 1024;
  }
  return total;
}

// Returns the bytes of resident memory and page tables per goroutine, after `n` goroutines have
// been parked for two seconds.
template <bool kPrivateStack>
double MeasureParkedBytes(std::int64_t n) {
  const std::int64_t before = ReadMemoryFootprint();
  std::int64_t after = 0;
  ParkAll(n, {.private_stack = kPrivateStack}, [&] {
    Sleep(std::chrono::seconds(2));
    after = ReadMemoryFootprint();
  });
  return static_cast<double>(after - before) / static_cast<double>(n);
}

const Registration kStackWorkloads({
    {"deep_stack", "ns", 2'000, RunDeepStack},
    {"park_wake", "ns", 200'000, RunParkWake},
    {"parked_bytes", "bytes", 500'000, MeasureParkedBytes<false>},
    {"parked_bytes_private", "bytes", 500'000, MeasureParkedBytes<true>},
});

}  // namespace
}  // namespace weft::bench
