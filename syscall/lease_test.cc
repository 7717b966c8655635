#include "weft/syscall/lease.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <thread>

#include "gtest/gtest.h"
#include "weft/base/atomic.h"
#include "weft/base/deny_syscalls.h"
#include "weft/base/random.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"

namespace weft::internal {
namespace {

class LeaseTest : public testing::Test {
 protected:
  void TearDown() override {
    if (holder.in_runtime) holder.LeaveRuntime();
  }

  void Grant() {
    if (lease.Grant()) lease.Wake();
  }

  ThreadState holder;
  Lease lease{holder};
};

TEST_F(LeaseTest, IsHeldFromGrantToSurrender) {
  EXPECT_FALSE(lease.Confirm());
  Grant();
  EXPECT_EQ(holder.EnterRuntime(), 0U);
  EXPECT_TRUE(lease.WaitForGrant(0, GetTestDeadline()));
  lease.Surrender();
  EXPECT_FALSE(lease.held());
}

TEST_F(LeaseTest, IsRevokedOnceFromHolderInUserCode) {
  Grant();
  lease.RequestRevoke();
  EXPECT_TRUE(lease.TryRevoke());
  lease.RequestRevoke();
  EXPECT_FALSE(lease.TryRevoke());
  EXPECT_EQ(holder.EnterRuntime(), ThreadState::kNoLease);
  EXPECT_FALSE(lease.Confirm());
}

TEST_F(LeaseTest, IsNotRevokedFromHolderInRuntime) {
  Grant();
  holder.EnterRuntime();
  lease.RequestRevoke();
  EXPECT_FALSE(lease.TryRevoke());
  EXPECT_EQ(holder.request_flags, 0U);
}

TEST_F(LeaseTest, IsNotRevokedAfterConfirm) {
  Grant();
  lease.RequestRevoke();
  EXPECT_EQ(holder.EnterRuntime(), ThreadState::kRevokeRequested);
  EXPECT_TRUE(lease.Confirm());
  holder.LeaveRuntime();
  EXPECT_FALSE(lease.TryRevoke());
  EXPECT_TRUE(lease.held());
}

TEST_F(LeaseTest, WaitForGrantTimesOut) {
  const Nanos deadline = MonotonicNow() + kMillisecond;
  EXPECT_FALSE(lease.WaitForGrant(0, deadline));
  EXPECT_GE(MonotonicNow(), deadline);
}

TEST_F(LeaseTest, WaitForGrantReturnsOnRequestFlag) {
  const std::jthread waiter([&] {
    const Nanos deadline = GetTestDeadline();
    EXPECT_FALSE(lease.WaitForGrant(ThreadState::kStop, deadline));
    EXPECT_LT(MonotonicNow(), deadline);
  });
  WaitUntil([&] { return holder.HasRequestFlags(ThreadState::kWaitingForLease); });
  holder.SetRequestFlags(ThreadState::kStop);
  lease.Wake();
}

// The holder and a revoker increment one non-atomic counter, each only while it owns the resource.
// Returns whether no increment was lost.
bool CheckMutualExclusion() {
  EnableAsymmetricFence();
  constexpr int kRevocations = 300;
  constexpr int kAdditionsPerRevocation = 100;
  ThreadState state;
  Lease lease(state);
  volatile std::int64_t resource = 0;
  std::atomic<std::int64_t> holder_additions{0};

  std::thread holder([&] {
    Random random;
    for (std::int64_t additions = 1;; ++additions) {
      if (state.EnterRuntime() != 0 && !lease.Confirm() &&
          !lease.WaitForGrant(ThreadState::kStop)) {
        return state.LeaveRuntime();
      }
      resource = resource + 1;
      state.LeaveRuntime();
      holder_additions.store(additions, std::memory_order_relaxed);
      // Stays in user code for about as long as a revocation takes, so that either side may win.
      for (auto remaining = random.Uniform(1U << random.Uniform(11)); remaining > 0; --remaining) {
        CpuRelax();
      }
      // If the two threads share a CPU, the revoker runs only while the holder sleeps.
      if (additions % 256 == 0) usleep(1);
    }
  });
  for (int revocation = 0; revocation < kRevocations; ++revocation) {
    const std::int64_t before = holder_additions.load(std::memory_order_relaxed);
    if (lease.Grant()) lease.Wake();
    WaitUntil([&] { return holder_additions.load(std::memory_order_relaxed) != before; });
    BusyWaitUntil([&] {
      lease.RequestRevoke();
      HeavyFence();
      return lease.TryRevoke();
    });
    for (int i = 0; i < kAdditionsPerRevocation; ++i) resource = resource + 1;
  }
  const ScopedTimeout timeout;
  state.SetRequestFlags(ThreadState::kStop);
  lease.Wake();
  holder.join();
  return resource == holder_additions + (kRevocations * kAdditionsPerRevocation);
}

TEST(LeaseContentionTest, ProvidesMutualExclusion) { EXPECT_TRUE(CheckMutualExclusion()); }

TEST(LeaseContentionTest, ProvidesMutualExclusionWithoutMembarrier) {
  if (!CanDenySyscalls()) GTEST_SKIP() << "seccomp is unavailable";
  // This style runs the test in a new process, which has not yet registered for membarrier.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        DenySyscalls({SYS_membarrier});
        _exit(CheckMutualExclusion() && !membarrier_enabled ? 0 : 1);
      },
      testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft::internal
