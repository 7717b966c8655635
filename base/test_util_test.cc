#include "weft/base/test_util.h"

#include <string>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/note.h"

namespace weft::internal {
namespace {

std::string GetTimeoutMessage(int line) {
  return "test_util_test.cc:" + std::to_string(line) + ": the wait timed out";
}

TEST(TestUtilDeathTest, WaitUntilReportsCallerLine) {
  const int line = __LINE__ + 1;
  const auto wait = [] { WaitUntil([] { return false; }, /*deadline=*/0); };
  EXPECT_EXIT(wait(), testing::ExitedWithCode(kFatalExitStatus), GetTimeoutMessage(line));
}

TEST(TestUtilDeathTest, ScopedTimeoutReportsDeclarationLine) {
  const int line = __LINE__ + 2;
  const auto wait = [] {
    const ScopedTimeout timeout(kMillisecond);
    Note().Sleep(GetTestDeadline());
  };
  EXPECT_EXIT(wait(), testing::ExitedWithCode(kFatalExitStatus), GetTimeoutMessage(line));
}

}  // namespace
}  // namespace weft::internal
