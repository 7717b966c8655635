// The conformance tests for HandoffPolicy. Link this with a target that defines MakeHandoffPolicy.
#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/syscall/call.h"
#include "weft/syscall/handoff_policy.h"

namespace weft::internal {
namespace {

class HandoffPolicyConformance : public testing::Test {
 protected:
  void RecordManyCalls(Nanos duration) {
    for (int call = 0; call < 1000; ++call) policy->Record(site, duration);
  }

  const std::unique_ptr<HandoffPolicy> policy = MakeHandoffPolicy();
  CallSite site;
};

TEST_F(HandoffPolicyConformance, HasName) { EXPECT_STRNE(policy->name(), ""); }

// Otherwise the work that is queued behind a call could wait forever.
TEST_F(HandoffPolicyConformance, RetakesFromLongCallRegardlessOfHistory) {
  EXPECT_TRUE(policy->Retakes(site, kSecond));
  for (const Nanos duration : {Nanos{0}, kMicrosecond, kSecond, kNever}) {
    RecordManyCalls(duration);
    EXPECT_TRUE(policy->Retakes(site, kSecond)) << duration;
    EXPECT_TRUE(policy->Retakes(site, kNever)) << duration;
  }
}

TEST_F(HandoffPolicyConformance, RetakesIsMonotonicInAge) {
  for (const Nanos duration : {Nanos{0}, kSecond}) {
    RecordManyCalls(duration);
    for (Nanos age = 1; age < kSecond; age *= 2) {
      EXPECT_LE(policy->Retakes(site, age), policy->Retakes(site, 2 * age)) << age;
    }
  }
}

TEST_F(HandoffPolicyConformance, SitesHaveIndependentHistories) {
  const CallSite other;
  const bool before = policy->HandsOffAtEntry(other);
  RecordManyCalls(kSecond);
  EXPECT_EQ(policy->HandsOffAtEntry(other), before);
}

TEST_F(HandoffPolicyConformance, ThreadsCanShareSite) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int call = 0; call < 10'000; ++call) {
        policy->Record(site, policy->HandsOffAtEntry(site) ? 0 : kMillisecond);
        ASSERT_TRUE(policy->Retakes(site, kSecond));
      }
    });
  }
}

}  // namespace
}  // namespace weft::internal
