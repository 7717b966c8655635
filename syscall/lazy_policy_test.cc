#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/syscall/handoff_policy.h"

namespace weft::internal {
namespace {

TEST(LazyPolicyTest, KeepsLeaseForSiteWithShortCalls) {
  const auto policy = MakeHandoffPolicy();
  CallSite site;
  policy->Record(site, kMicrosecond);
  EXPECT_FALSE(policy->HandsOffAtEntry(site));
  EXPECT_FALSE(policy->Retakes(site, 5 * kMicrosecond));
  EXPECT_TRUE(policy->Retakes(site, 50 * kMicrosecond));
}

TEST(LazyPolicyTest, HandsOffForSeveralCallsAfterLongCall) {
  const auto policy = MakeHandoffPolicy();
  CallSite site;
  policy->Record(site, 100 * kMicrosecond);
  policy->Record(site, kMicrosecond);
  EXPECT_TRUE(policy->HandsOffAtEntry(site));
  EXPECT_TRUE(policy->Retakes(site, 0));
  for (int call = 0; call < 8; ++call) policy->Record(site, kMicrosecond);
  EXPECT_FALSE(policy->HandsOffAtEntry(site));
}

}  // namespace
}  // namespace weft::internal
