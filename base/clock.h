// The runtime's time: nanoseconds on CLOCK_MONOTONIC, the clock of std::chrono::steady_clock.
#ifndef WEFT_BASE_CLOCK_H_
#define WEFT_BASE_CLOCK_H_

#include <cstdint>
#include <ctime>

namespace weft {

using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kNever = INT64_MAX;

// Returns 0 if `clock` cannot be read, for example if it belongs to a thread that has exited.
inline Nanos ReadClock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return (now.tv_sec * kSecond) + now.tv_nsec;
}

// Returns real time, even under simulation.
inline Nanos MonotonicNow() { return ReadClock(CLOCK_MONOTONIC); }

// Returns `now + delay`, clamped to the range from `now` to kNever.
constexpr Nanos DeadlineAfter(Nanos now, Nanos delay) {
  if (delay <= 0) return now;
  return delay >= kNever - now ? kNever : now + delay;
}

constexpr timespec ToTimespec(Nanos nanos) {
  return {.tv_sec = nanos / kSecond, .tv_nsec = nanos % kSecond};
}

}  // namespace weft

#endif  // WEFT_BASE_CLOCK_H_
