// The collector's settings and statistics, and explicit collection. Goroutines and plain threads
// may call these functions, with or without a runtime.

#ifndef WEFT_GC_CONTROL_H_
#define WEFT_GC_CONTROL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "weft/base/time.h"

namespace weft::gc {

enum class Mode {
  kBackground,  // Marks and sweeps while the program runs.
  kForce,       // Marks with the world stopped.
  kForceBlock,  // Marks and sweeps with the world stopped.
};

// Runs a whole cycle, and waits until its sweep has finished. It does not wait for destructors.
// Calling it in a StopTheWorld callback is a fatal error.
void Collect(Mode mode = Mode::kBackground);

// Waits for the destructors of the objects that cycles have found dead so far.
void AwaitDestructors();

// Collects, and returns all free pages to the kernel. A runtime returns free pages automatically
// within seconds.
void ReleaseMemory();

struct Settings {
  static constexpr int kOff = -1;
  static constexpr std::size_t kNoLimit = SIZE_MAX;

  // Go's GOGC: the percentage by which the heap grows over the live bytes before a cycle ends. With
  // kOff, only Collect and the memory limit start cycles.
  int growth_percent = 100;
  // The limit on Stats::span_bytes; at least 1 MiB. If an allocation would exceed it, New
  // collects, and throws OutOfMemory if that does not free enough.
  std::size_t memory_limit = kNoLimit;
  // The mode of the cycles that start automatically.
  Mode mode = Mode::kBackground;
  // A runtime starts a cycle if none has started for this long and the heap is not empty.
  Duration force_period = std::chrono::minutes(2);
  // Checks each cycle's marks with the world stopped; a missing mark is a fatal error. It is slow.
  bool verify = false;
};

// Applies `settings` to the whole process. A field out of range is a fatal error that names it.
void Configure(const Settings& settings);
Settings GetSettings();

struct Stats {
  std::uint64_t cycles = 0;  // Cycles that have finished marking.

  // These count whole slots, including a few pages of slots that each processor has reserved.
  std::size_t live_bytes = 0;         // Marked by the last cycle.
  std::size_t heap_bytes = 0;         // live_bytes, plus the bytes allocated since it started.
  std::size_t goal_bytes = 0;         // The heap_bytes at which the next cycle should end.
  std::uint64_t allocated_bytes = 0;  // Cumulative.

  std::size_t span_bytes = 0;  // Pages that hold objects. Settings::memory_limit limits this.
  std::size_t idle_bytes = 0;  // Free pages that have not been returned to the kernel.

  std::uint64_t destructors_run = 0;
  std::size_t destructors_queued = 0;

  // A pause lasts from the request to stop the world until the world has restarted.
  std::uint64_t pauses = 0;
  Duration total_pause{};
  Duration longest_pause{};
  std::vector<Duration> recent_pauses;  // At most 256, oldest first.
};

Stats ReadStats();

class OutOfMemory : public std::bad_alloc {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): message_ is a member, not a thrown object.
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Used as a string whose copy constructor does not throw.
};

}  // namespace weft::gc

#endif  // WEFT_GC_CONTROL_H_
