// Parks a million goroutines, and prints the time and memory that each one uses.
//
//   million --goroutines=2000000 --private_stack

#include <chrono>
#include <cstdio>
#include <fstream>
#include <print>
#include <string>
#include <utility>

#include "gflags/gflags.h"
#include "weft/weft.h"

DEFINE_int32(goroutines, 1'000'000,
             "number of goroutines to park; each uses 7 KB until it is packed");
DEFINE_bool(private_stack, false, "set private_stack, and measure after the stacks are packed");

namespace {

// Returns the bytes of resident memory and page tables.
double ReadMemoryFootprint() {
  std::ifstream status("/proc/self/status");
  double total = 0;
  for (std::string token; status >> token;) {
    double kibibytes = 0;
    if (token == "VmRSS:" || token == "VmPTE:") status >> kibibytes;
    total += kibibytes * 1024;
  }
  return total;
}

double GetMicrosecondsSince(weft::Time start) {
  return std::chrono::duration<double, std::micro>(weft::Now() - start).count();
}

// Waits until `count` stacks are packed. Returns early if none is packed for two seconds, because
// older kernels do not support packing.
void WaitForPacking(std::size_t count) {
  for (std::size_t packed_count = 0; packed_count < count;) {
    weft::Sleep(std::chrono::seconds(2));
    const std::size_t previous_count =
        std::exchange(packed_count, weft::ReadStackUsage().packed_stacks);
    if (packed_count == previous_count) return;
  }
}

void ParkAndReport(int count) {
  const double bytes_before = ReadMemoryFootprint();
  const weft::Chan<bool> release;
  weft::WaitGroup started;
  weft::WaitGroup finished;

  weft::Time start = weft::Now();
  started.Add(count);
  for (int i = 0; i < count; ++i) {
    finished.Go({.private_stack = FLAGS_private_stack}, [&] {
      started.Done();
      release.Recv();
    });
  }
  started.Wait();
  std::println("{} goroutines; each one:", count);
  std::println("  start and park  {:8.2f} us", GetMicrosecondsSince(start) / count);

  if (FLAGS_private_stack) WaitForPacking(count);
  const weft::StackUsage usage = weft::ReadStackUsage();
  std::println("  memory          {:8.0f} bytes", (ReadMemoryFootprint() - bytes_before) / count);
  std::println("    stack pages   {:8} bytes", usage.resident_bytes / count);
  std::println("    packed frames {:8} bytes", usage.packed_bytes / count);
  std::println("  address space   {:8} bytes", usage.reserved_bytes / count);

  start = weft::Now();
  release.Close();
  finished.Wait();
  std::println("  wake and end    {:8.2f} us", GetMicrosecondsSince(start) / count);
}

}  // namespace

int main(int argc, char** argv) {
  gflags::SetUsageMessage(
      "parks goroutines and prints their cost\nusage: million [--goroutines=N] [--private_stack]");
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  if (argc > 1 || FLAGS_goroutines < 1) {
    std::println(stderr, "give the count as --goroutines=N, where N is 1 or more");
    return 2;
  }
  weft::Main([] { ParkAndReport(FLAGS_goroutines); });
}
