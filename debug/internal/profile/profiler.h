#ifndef WEFT_DEBUG_INTERNAL_PROFILE_PROFILER_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_PROFILER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace weft::internal {

// Records one profile, from its creation until Stop.
class Profiler {
 public:
  virtual ~Profiler() = default;

  // Call it once, before Encode or the destructor.
  virtual void Stop() = 0;

  // Returns the profile in pprof's format.
  virtual std::string Encode() = 0;
};

// At most one profiler of each kind may be running.
absl::StatusOr<std::unique_ptr<Profiler>> StartCpuProfiler();
absl::StatusOr<std::unique_ptr<Profiler>> StartBlockProfiler();
absl::StatusOr<std::unique_ptr<Profiler>> StartMutexProfiler();
absl::StatusOr<std::unique_ptr<Profiler>> StartWallClockProfiler();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_PROFILER_H_
