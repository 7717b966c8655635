#ifndef WEFT_DEBUG_INTERNAL_PROFILE_GOROUTINE_PROFILE_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_GOROUTINE_PROFILE_H_

#include <string>

#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/profile/sample_table.h"

namespace weft::internal {

// The values of SampleKey::state. Profilers compare them by address.
inline constexpr char kRunningState[] = "running";
inline constexpr char kRunnableState[] = "runnable";
inline constexpr char kWaitingState[] = "waiting";
inline constexpr char kSyscallState[] = "syscall";

// The result points into `snapshot`.
SampleKey MakeSampleKey(const GoroutineSnapshot& snapshot, const GoroutineSnapshot::Entry& entry);

// Returns a profile that counts the goroutines of `snapshot`, under the sample type `count_name`.
std::string EncodeGoroutineProfile(const GoroutineSnapshot& snapshot, const char* count_name);

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_GOROUTINE_PROFILE_H_
