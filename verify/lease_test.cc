#include "weft/syscall/lease.h"

#include "weft/base/atomic.h"
#include "weft/base/thread_state.h"
#include "weft/scheduler/internal/state/preempt_request.h"
#include "weft/verify/assertions.h"

namespace weft::verify {
namespace {

using enum std::memory_order;

constexpr const char* kConcurrentUse = "two threads used the resource at once";

struct LeasedResource {
  // Loses an increment if it overlaps another use, or if an earlier use is not yet visible.
  void Use() {
    count.store(count.load(relaxed) + 1, relaxed);
    ++use_count;
  }

  // As RuntimeScope does.
  void EnterWithLease() {
    if (thread.TryEnterRuntime() || thread.FinishEntry() == 0) return;
    while (!lease.Confirm()) lease.WaitForGrant();
  }

  // As sysmon does, followed by the processor's next holder.
  void TryRevokeAndUse() {
    lease.RequestRevoke();
    HeavyFence();
    if (!lease.TryRevoke()) return;
    Use();
    if (lease.Grant()) lease.Wake();
  }

  ThreadState thread{.may_need_fence = 0};
  Lease lease{thread};
  internal::PreemptRequest preempt_request;
  internal::Atomic<int> count{0};
  int use_count = 0;
};

// The holder enters the runtime three times, while a revoker tries twice to revoke the lease and
// use the resource.
ExploreResult ExploreHolderAndRevoker(Fault fault = {}) {
  LeasedResource resource;
  static_cast<void>(resource.lease.Grant());
  const auto holder = [&] {
    for (int i = 0; i < 3; ++i) {
      resource.EnterWithLease();
      resource.Use();
      resource.thread.LeaveRuntime();
    }
  };
  const auto revoker = [&] {
    for (int i = 0; i < 2; ++i) resource.TryRevokeAndUse();
  };
  return Explore(resource, {fault}, {holder, revoker},
                 [&] { Require(resource.count.load() == resource.use_count, kConcurrentUse); });
}

TEST(Lease, ProvidesMutualExclusion) { EXPECT_TRUE(Passes(ExploreHolderAndRevoker())); }

TEST(Lease, FailsWithoutHeavyFence) {
  EXPECT_TRUE(FailsWith(kConcurrentUse, ExploreHolderAndRevoker(DropFence("TryRevokeAndUse"))));
}

TEST(Lease, FailsWithoutEitherSidesLoad) {
  EXPECT_TRUE(FailsWith(kConcurrentUse,
                        ExploreHolderAndRevoker(OverrideLoad("::TryEnterRuntime", acquire))));
  EXPECT_TRUE(
      FailsWith(kConcurrentUse, ExploreHolderAndRevoker(OverrideLoad("::TryRevoke", acquire))));
}

TEST(Lease, FailsWithoutWakeAfterGrant) {
  EXPECT_TRUE(FailsWith(kDeadlock, ExploreHolderAndRevoker(DropWake("Lease::Wake"))));
}

// Sysmon asks the holder to yield, and then revokes the lease as it does when that request is
// overdue. A holder that yields also plays its successor, which returns the lease.
ExploreResult ExploreYieldAndRevoker(Fault fault = {}) {
  LeasedResource resource;
  static_cast<void>(resource.lease.Grant());
  const auto holder = [&] {
    for (int i = 0; i < 2; ++i) {
      resource.EnterWithLease();
      if (resource.preempt_request.Receive(resource.thread, /*switch_count=*/1)) {
        resource.lease.Surrender();
        resource.Use();
        static_cast<void>(resource.lease.Grant());
      }
      resource.Use();
      resource.thread.LeaveRuntime();
    }
  };
  const auto sysmon = [&] {
    resource.preempt_request.Send(resource.thread, /*switch_count=*/1,
                                  internal::PreemptReason::kSliceExpired);
    resource.TryRevokeAndUse();
  };
  return Explore(resource, {fault}, {holder, sysmon},
                 [&] { Require(resource.count.load() == resource.use_count, kConcurrentUse); });
}

TEST(Lease, YieldExcludesRevocation) {
  EXPECT_TRUE(Passes(ExploreYieldAndRevoker()));
  EXPECT_TRUE(FailsWith(kConcurrentUse, ExploreYieldAndRevoker(DropFence("TryRevokeAndUse"))));
}

// Models a thread that was preempted inside libc, which waits for its lease or for a world stop.
TEST(Lease, WaitForGrantReturnsOnRequestThenOnGrant) {
  LeasedResource resource;
  const auto holder = [&] {
    if (!resource.lease.WaitForGrant(/*unless=*/ThreadState::kStop)) resource.lease.WaitForGrant();
    Require(resource.lease.held(), "the holder continued without the lease");
  };
  const auto stopper = [&] {
    resource.thread.SetRequestFlags(ThreadState::kStop);
    if (resource.thread.HasRequestFlags(ThreadState::kWaitingForLease)) resource.lease.Wake();
  };
  const auto granter = [&] {
    if (resource.lease.Grant()) resource.lease.Wake();
  };
  EXPECT_TRUE(Passes(Explore(resource, {}, {holder, stopper, granter})));
  EXPECT_TRUE(Passes(
      Explore(resource, {}, {[&] { resource.lease.WaitForGrant(ThreadState::kStop); }, stopper})));
}

}  // namespace
}  // namespace weft::verify
