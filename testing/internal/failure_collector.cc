#include "weft/testing/internal/failure_collector.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest-spi.h"
#include "gtest/gtest.h"
#include "weft/scheduler/go.h"

namespace weft::internal {

// GoogleTest calls ReportTestPartResult under a lock, so that method cannot report a result itself.
class FailureCollector::Interceptor final : public testing::ScopedFakeTestPartResultReporter {
 public:
  Interceptor(const Simulation& simulation, CrashReporter& crash_reporter,
              std::string_view run_label)
      : ScopedFakeTestPartResultReporter(INTERCEPT_ONLY_CURRENT_THREAD, nullptr),
        label(run_label),
        simulation_(simulation),
        crash_reporter_(crash_reporter) {}

  void ReportTestPartResult(const testing::TestPartResult& result) override {
    results.push_back(result);
    if (!result.failed() || !first_failure.ok()) return;
    const std::string failure = absl::StrCat(
        "an expectation failed at ", result.file_name() == nullptr ? "?" : result.file_name(), ":",
        result.line_number(), ":\n", result.summary());
    crash_reporter_.SetCrashMessage(absl::StrCat(label, "\nbefore that, ", failure));
    first_failure = absl::AbortedError(absl::StrCat(failure, "\nin goroutine ", GoroutineId(), ", ",
                                                    simulation_.DescribeParkedGoroutines()));
  }

  const std::string_view label;
  std::vector<testing::TestPartResult> results;
  absl::Status first_failure;

 private:
  const Simulation& simulation_;
  CrashReporter& crash_reporter_;
};

FailureCollector::FailureCollector(const Simulation& simulation, CrashReporter& crash_reporter,
                                   std::string_view label)
    : interceptor_(std::make_unique<Interceptor>(simulation, crash_reporter, label)) {}

FailureCollector::~FailureCollector() = default;

absl::Status FailureCollector::Finish() {
  const std::vector<testing::TestPartResult> results = std::move(interceptor_->results);
  absl::Status first_failure = std::move(interceptor_->first_failure);
  const std::string_view label = interceptor_->label;
  interceptor_.reset();
  for (const testing::TestPartResult& result : results) {
    GTEST_MESSAGE_AT_(result.file_name(), result.line_number(), "", result.type())
        << absl::StripTrailingAsciiWhitespace(result.summary()) << "\n"
        << label;
  }
  return first_failure;
}

}  // namespace weft::internal
