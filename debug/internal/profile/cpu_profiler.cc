#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/clock.h"
#include "weft/debug/internal/profile/cpu_sampler.h"
#include "weft/debug/internal/profile/pprof_encoder.h"
#include "weft/debug/internal/profile/profiler.h"
#include "weft/debug/internal/profile/sample_table.h"

namespace weft::internal {
namespace {

class CpuProfiler final : public Profiler, public CpuSampleListener {
 public:
  bool needs_stacks() const override { return true; }

  void OnSample(const CpuSample& sample) override {
    samples_.Add({.stack = sample.stack, .labels = sample.labels},
                 {sample.period_count, sample.period_count * kCpuSamplingPeriod});
  }

  void Stop() override {
    RemoveCpuSampleListener(*this);
    end_time_ = MonotonicNow();
  }

  std::string Encode() override {
    PprofEncoder encoder({.count_name = "samples",
                          .duration_name = "cpu",
                          .sampling_period = kCpuSamplingPeriod,
                          .duration = end_time_ - start_time_,
                          .keeps_library_frames = true});
    encoder.AddSamples(samples_);
    return encoder.Finish();
  }

 private:
  const Nanos start_time_ = MonotonicNow();
  Nanos end_time_ = 0;
  SampleTable samples_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Profiler>> StartCpuProfiler() {
  auto profiler = std::make_unique<CpuProfiler>();
  if (absl::Status status = AddCpuSampleListener(*profiler); !status.ok()) return status;
  return profiler;
}

}  // namespace weft::internal
