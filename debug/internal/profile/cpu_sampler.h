// Samples each thread with a timer on that thread's CPU clock. Such a timer needs no privileges.
// The kernel raises its signal on the return to user mode, so it interrupts no system call.

#ifndef WEFT_DEBUG_INTERNAL_PROFILE_CPU_SAMPLER_H_
#define WEFT_DEBUG_INTERNAL_PROFILE_CPU_SAMPLER_H_

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/base/clock.h"
#include "weft/debug/internal/label_set.h"

namespace weft::internal {

inline constexpr Nanos kCpuSamplingPeriod = 10 * kMillisecond;

struct CpuSample {
  std::span<const std::uintptr_t> stack;  // Empty unless a listener needs stacks.
  LabelSet labels;
  int period_count;
};

class CpuSampleListener {
 public:
  virtual bool needs_stacks() const = 0;

  // Called in a signal handler, on one thread at a time.
  virtual void OnSample(const CpuSample& sample) = 0;

 protected:
  ~CpuSampleListener() = default;
};

// Threads are sampled while there is a listener. There may be two.
absl::Status AddCpuSampleListener(CpuSampleListener& listener);
// After this, `listener` may be destroyed.
void RemoveCpuSampleListener(CpuSampleListener& listener);

// Calls `body`, which must not call malloc or take a lock, while no listener is being called.
void WithCpuListenersExcluded(absl::FunctionRef<void()> body);

// A machine's thread calls the first when it starts, and may call the second before it exits. Other
// threads are found periodically.
void AddMachineToCpuSampler();
void RemoveThreadFromCpuSampler();

}  // namespace weft::internal

#endif  // WEFT_DEBUG_INTERNAL_PROFILE_CPU_SAMPLER_H_
