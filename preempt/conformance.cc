// The conformance tests for Preempter. Link this with a target that defines MakePreempter.
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/backoff.h"
#include "weft/base/clock.h"
#include "weft/base/note.h"
#include "weft/base/test_util.h"
#include "weft/base/thread_state.h"
#include "weft/preempt/no_interrupt_scope.h"
#include "weft/preempt/preempter.h"
#include "weft/preempt/test_threads.h"

namespace weft::internal {
namespace {

TEST(PreempterConformance, HasName) { EXPECT_STRNE(MakePreempter()->name(), ""); }

TEST(PreempterConformance, CallsHandlerOnlyIfInterruptsIsTrue) {
  AttachedCurrentThread self;
  self.target().InterruptNow();
  self.target().InterruptWhenRunning();
  if (MakePreempter()->interrupts()) {
    self.RunUntilInterrupted(1);
    EXPECT_LE(self.interrupt_count(), 2);
  } else {
    RunForSeveralTicks();
    EXPECT_EQ(self.interrupt_count(), 0);
  }
}

TEST(PreempterConformance, DoesNotCallHandlerWithoutRequest) {
  const AttachedCurrentThread self;
  RunForSeveralTicks();
  EXPECT_EQ(self.interrupt_count(), 0);
}

TEST(PreempterConformance, DestroyingTargetCancelsRequest) {
  {
    AttachedCurrentThread first;
    const NoInterruptScope scope;
    first.target().InterruptWhenRunning();
  }
  const AttachedCurrentThread second;
  RunForSeveralTicks();
  EXPECT_EQ(second.interrupt_count(), 0);
}

class InterruptingPreempterConformance : public testing::Test {
 protected:
  void SetUp() override {
    if (!MakePreempter()->interrupts()) GTEST_SKIP() << "this Preempter does not interrupt";
  }
};

TEST_F(InterruptingPreempterConformance, CallsHandlerOnTargetThreadOncePerRequest) {
  std::atomic<pthread_t> caller{};
  AttachedThread thread(AttachedThread::Spin, [&](const Interruption& interruption) {
    caller = pthread_self();
    return interruption.context != nullptr;
  });
  for (int request = 1; request <= 10; ++request) {
    request % 2 == 0 ? thread.target().InterruptNow() : thread.target().InterruptWhenRunning();
    thread.WaitUntilHandled(request);
    EXPECT_EQ(thread.handled_count(), request);
    EXPECT_EQ(caller, thread.native_handle());
  }
}

TEST_F(InterruptingPreempterConformance, RetriesAndCountsMisses) {
  std::atomic<int> call_count{0};
  AttachedThread thread(AttachedThread::Spin, [&](const Interruption& interruption) {
    EXPECT_EQ(interruption.misses, call_count++ % 3);
    return interruption.misses == 2;
  });
  thread.target().InterruptNow();
  thread.WaitUntilHandled(1);
  thread.target().InterruptWhenRunning();
  thread.WaitUntilHandled(2);
  EXPECT_EQ(call_count, 6);
}

TEST_F(InterruptingPreempterConformance, HandlesRequestMadeWhileHandlerSleeps) {
  const ScopedTimeout timeout;
  Note entered;
  Note released;
  AttachedThread thread(AttachedThread::Spin, [&](const Interruption& /*interruption*/) {
    entered.Wake();
    return released.Sleep(GetTestDeadline());
  });
  thread.target().InterruptNow();
  for (const auto interrupt :
       {&PreemptTarget::InterruptNow, &PreemptTarget::InterruptWhenRunning}) {
    ASSERT_TRUE(entered.Sleep(GetTestDeadline()));
    (thread.target().*interrupt)();
    released.Wake();
  }
  ASSERT_TRUE(entered.Sleep(GetTestDeadline()));
  released.Wake();
  thread.WaitUntilHandled(3);
  EXPECT_EQ(thread.handled_count(), 3);
}

TEST_F(InterruptingPreempterConformance, LosesNoRequestWithConcurrentSenders) {
  std::atomic<int> request_count{0};
  std::atomic<int> observed_request_count{0};
  AttachedThread thread(std::this_thread::yield, [&](const Interruption& /*interruption*/) {
    observed_request_count = request_count.load();
    return true;
  });
  constexpr int kSenders = 3;
  constexpr int kRequests = 100;
  std::vector<std::thread> senders(kSenders);
  for (std::thread& sender : senders) {
    sender = std::thread([&] {
      for (int i = 0; i < kRequests; ++i) {
        const int request = ++request_count;
        thread.target().InterruptNow();
        WaitUntil([&] { return observed_request_count >= request; });
      }
    });
  }
  for (std::thread& sender : senders) sender.join();
  EXPECT_EQ(observed_request_count, kSenders * kRequests);
}

TEST_F(InterruptingPreempterConformance, DefersUntilOutermostScopeEnds) {
  AttachedCurrentThread self;
  {
    const NoInterruptScope outer;
    {
      const NoInterruptScope inner;
      self.target().InterruptNow();
    }
    RunForSeveralTicks();
    EXPECT_EQ(self.interrupt_count(), 0);
  }
  self.RunUntilInterrupted(1);
}

TEST_F(InterruptingPreempterConformance, DefersUntilThreadLeavesRuntime) {
  AttachedCurrentThread self;
  CurrentThread().EnterRuntime();
  CurrentThread().SetRequestFlags(ThreadState::kPreempt);
  self.target().InterruptNow();
  RunForSeveralTicks();
  EXPECT_EQ(self.interrupt_count(), 0);
  CurrentThread().LeaveRuntime();
  self.RunUntilInterrupted(1);
  CurrentThread().ClearRequestFlags(ThreadState::kPreempt);
}

TEST_F(InterruptingPreempterConformance, PreservesErrno) {
  std::atomic<bool> preserved{true};
  AttachedThread thread(
      [&] {
        errno = ENOENT;
        for (int i = 0; i < 1000; ++i) preserved = preserved && errno == ENOENT;
      },
      [](const Interruption& /*interruption*/) { return close(-1) < 0; });
  for (int request = 1; request <= 20; ++request) {
    thread.target().InterruptNow();
    thread.WaitUntilHandled(request);
  }
  EXPECT_TRUE(preserved);
}

TEST_F(InterruptingPreempterConformance, InterruptWhenRunningCausesNoEintr) {
  std::atomic<int> interrupted_call_count{0};
  AttachedThread thread([&] {
    SpinUntil(MonotonicNow() + kMillisecond, [] { return false; });
    if (poll(nullptr, 0, 1) != 0) ++interrupted_call_count;
  });
  WaitUntil([&] {
    thread.target().InterruptWhenRunning();
    return thread.handled_count() >= 20;
  });
  EXPECT_EQ(interrupted_call_count, 0);
}

TEST_F(InterruptingPreempterConformance, InterruptNowReachesBlockedThreadAndRestartsRead) {
  const ScopedTimeout timeout;
  std::array<int, 2> pipe_fds{};
  ASSERT_EQ(pipe(pipe_fds.data()), 0);
  std::atomic<int> failure_count{0};
  {
    AttachedThread thread([&] {
      char byte = 0;
      if (read(pipe_fds[0], &byte, 1) < 0) ++failure_count;
    });
    for (int request = 1; request <= 20; ++request) {
      thread.target().InterruptNow();
      thread.WaitUntilHandled(request);
    }
    close(pipe_fds[1]);
  }
  close(pipe_fds[0]);
  EXPECT_EQ(failure_count, 0);
}

}  // namespace
}  // namespace weft::internal
