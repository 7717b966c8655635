#include "weft/debug/internal/profile/goroutine_profile.h"

#include <string>

#include "weft/debug/internal/goroutine_snapshot.h"
#include "weft/debug/internal/profile/pprof_encoder.h"
#include "weft/debug/internal/profile/sample_table.h"
#include "weft/scheduler/extension/park.h"

namespace weft::internal {

SampleKey MakeSampleKey(const GoroutineSnapshot& snapshot, const GoroutineSnapshot::Entry& entry) {
  const GoroutineSnapshot::GroupKey& group = snapshot.GetGroupKey(entry);
  SampleKey key = {
      .stack = group.stack.frames(), .labels = snapshot.GetLabels(entry), .state = kRunnableState};
  if (group.status == Status::kRunning) key.state = kRunningState;
  if (group.status == Status::kSyscall) key.state = kSyscallState;
  if (group.status == Status::kWaiting) {
    key.state = kWaitingState;
    key.wait_reason = group.state;
  }
  return key;
}

std::string EncodeGoroutineProfile(const GoroutineSnapshot& snapshot, const char* count_name) {
  SampleTable samples;
  for (const GoroutineSnapshot::Entry& entry : snapshot.entries()) {
    samples.Add(MakeSampleKey(snapshot, entry), {.count = 1});
  }
  PprofEncoder encoder({.count_name = count_name});
  encoder.AddSamples(samples);
  return encoder.Finish();
}

}  // namespace weft::internal
