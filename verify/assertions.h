// GoogleTest assertions on the result of Explore.
#ifndef WEFT_VERIFY_ASSERTIONS_H_
#define WEFT_VERIFY_ASSERTIONS_H_

#include <cstdio>
#include <string_view>

#include "gtest/gtest.h"
#include "weft/verify/explorer.h"

namespace weft::verify {

inline testing::AssertionResult FailsWith(std::string_view failure, const ExploreResult& result) {
  std::printf("%zu states\n", result.state_count);
  if (result.failure == failure) return testing::AssertionSuccess();
  if (result.failure.empty()) return testing::AssertionFailure() << "no interleaving fails";
  return testing::AssertionFailure() << result.failure << ", after:\n" << result.trace;
}

inline testing::AssertionResult Passes(const ExploreResult& result) {
  return FailsWith("", result);
}

}  // namespace weft::verify

#endif  // WEFT_VERIFY_ASSERTIONS_H_
