#ifndef WEFT_TESTING_INTERNAL_FAILURE_COLLECTOR_H_
#define WEFT_TESTING_INTERNAL_FAILURE_COLLECTOR_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "weft/testing/internal/crash_reporter.h"
#include "weft/testing/internal/simulation.h"

namespace weft::internal {

// Buffers the GoogleTest failures of one run, in order to report them with its seed.
class FailureCollector {
 public:
  // `label` names the run, and must outlive this.
  FailureCollector(const Simulation& simulation, CrashReporter& crash_reporter,
                   std::string_view label);
  ~FailureCollector();

  // Reports the failures to GoogleTest, and returns the first. Call it after the run.
  absl::Status Finish();

 private:
  class Interceptor;

  std::unique_ptr<Interceptor> interceptor_;
};

}  // namespace weft::internal

#endif  // WEFT_TESTING_INTERNAL_FAILURE_COLLECTOR_H_
