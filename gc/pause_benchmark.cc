// Measures the collector's pauses in background mode, with a large live heap and many goroutines.
//
//   pause_benchmark --live_mib=1024 --goroutines=100000 --cycles=50
//
// The live heap consists of trees, which one goroutine for each processor continuously replaces.
// Each other goroutine references an object from its stack, and wakes periodically to replace it.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <print>
#include <vector>

#include "gflags/gflags.h"
#include "weft/gc/gc.h"
#include "weft/weft.h"

DEFINE_uint32(live_mib, 1024, "size of the live heap, in MiB");
DEFINE_uint32(goroutines, 100'000, "number of sleeping goroutines that reference an object");
DEFINE_uint32(cycles, 50, "number of cycles to measure, at most 100");
DEFINE_int32(growth_percent, 25, "gc::Settings::growth_percent; a lower value shortens the run");
DEFINE_int32(procs, 0, "number of processors; 0 selects the default");

namespace weft::gc {
namespace {

using namespace std::chrono_literals;

struct Tree {
  Ptr<Tree> left;
  Ptr<Tree> right;
};

constexpr int kDepthOfOneMib = 15;
constexpr std::uint32_t kMaxCycles = 100;  // Limited by the size of Stats::recent_pauses.
constexpr Duration kSleepInterval = 5s;

Ptr<Tree> BuildTree(int depth) {
  return depth == 0 ? New<Tree>() : New<Tree>(BuildTree(depth - 1), BuildTree(depth - 1));
}

void PrintReport(const Stats& before, const Stats& after) {
  const std::size_t count = std::min(after.pauses - before.pauses, after.recent_pauses.size());
  std::vector<Duration> pauses(after.recent_pauses.end() - count, after.recent_pauses.end());
  std::ranges::sort(pauses);
  const auto percentile_micros = [&](std::size_t percent) {
    return std::chrono::duration<double, std::micro>(pauses[((count * percent) + 99) / 100 - 1])
        .count();
  };
  std::println("{} MiB live, {} goroutines, {} processors, {} cycles, {} pauses",
               after.live_bytes >> 20, NumGoroutines(), Procs(), after.cycles - before.cycles,
               count);
  std::println("pause: p50 {:.0f} us, p90 {:.0f} us, p99 {:.0f} us, longest {:.0f} us",
               percentile_micros(50), percentile_micros(90), percentile_micros(99),
               percentile_micros(100));
}

void MeasurePauses() {
  Configure({.growth_percent = FLAGS_growth_percent});
  Vector<Ptr<Tree>> trees(FLAGS_live_mib);
  for (Ptr<Tree>& tree : trees) tree = BuildTree(kDepthOfOneMib);
  for (std::uint32_t i = 0; i < FLAGS_goroutines; ++i) {
    Go([i] {
      Sleep(kSleepInterval * i / FLAGS_goroutines);
      for (Ptr<Tree> object = BuildTree(1);; object = BuildTree(1)) Sleep(kSleepInterval);
    });
  }
  Sleep(kSleepInterval);

  const Stats before = ReadStats();
  std::atomic<bool> stop = false;
  WaitGroup mutators;
  const std::size_t procs = Procs();
  for (std::size_t first = 0; first < std::min(procs, trees.size()); ++first) {
    mutators.Go([&, first] {
      for (std::size_t i = first; !stop; i = i + procs < trees.size() ? i + procs : first) {
        trees[i] = BuildTree(kDepthOfOneMib);
      }
    });
  }
  while (ReadStats().cycles < before.cycles + FLAGS_cycles) Sleep(20ms);
  PrintReport(before, ReadStats());
  stop = true;
}

}  // namespace
}  // namespace weft::gc

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  if (FLAGS_live_mib == 0 || FLAGS_growth_percent < 0 || FLAGS_cycles == 0 ||
      FLAGS_cycles > weft::gc::kMaxCycles) {
    std::println(
        stderr,
        "--live_mib must be at least 1, --growth_percent at least 0, and --cycles from 1 to {}",
        weft::gc::kMaxCycles);
    return 2;
  }
  weft::Main({.procs = FLAGS_procs}, &weft::gc::MeasurePauses);
}
