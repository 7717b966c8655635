// Profiles in pprof's format. They include function names and labels, so `go tool pprof` needs no
// other file. Any goroutine or thread may call these functions.

#ifndef WEFT_DEBUG_PROFILE_H_
#define WEFT_DEBUG_PROFILE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/time.h"
#include "weft/sync/context.h"

namespace weft {

// The profiles that cover a period. One of each kind can be recorded at a time; starting a second
// fails with FailedPrecondition. All but kCpu stop the world briefly when they start, and slow down
// each context switch until they stop.
enum class ProfileKind {
  // The CPU time of every thread, sampled 100 times a second.
  kCpu,
  // The time that goroutines wait, other than in Sleep, by call site and reason.
  kBlock,
  // The time that goroutines wait for a Mutex or RWMutex, charged to the call that unlocks it.
  kMutex,
  // All the time of every goroutine, as running, runnable, waiting, or blocked in the kernel.
  kWallClock,
};

// Creates the file at `path` and starts recording. A profile may start before a runtime starts, and
// stop after that has ended.
absl::Status StartProfile(ProfileKind kind, std::string_view path);

// Stops recording and writes the file. A process that exits normally does this automatically.
absl::Status StopProfile(ProfileKind kind);

// Records for `duration`, from 1 ms to 1 hour, and returns the profile. Fails with the context's
// status if that ends first.
absl::StatusOr<std::string> RecordProfile(const Context& context, ProfileKind kind,
                                          AnyDuration duration);

// Returns a profile that counts the goroutines by stack, state and labels. It stops the world as
// DumpGoroutines does.
std::string GetGoroutineProfile();

}  // namespace weft

#endif  // WEFT_DEBUG_PROFILE_H_
