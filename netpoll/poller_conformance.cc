// The conformance tests for a Poller's readiness events, waits and wake-ups.
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <memory>
#include <source_location>
#include <span>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/base/test_util.h"
#include "weft/netpoll/poller.h"
#include "weft/netpoll/test_sockets.h"

namespace weft {
namespace {

using internal::GetTestDeadline;
using internal::ScopedTimeout;
using internal::TcpPair;

class PollerConformance : public testing::Test {
 protected:
  std::size_t Poll(Poller::Nanos deadline) { return poller_->Poll(events_, deadline); }

  // Waits for an event with one of `bits`.
  PollEvent WaitForEvent(std::uint32_t bits,
                         std::source_location location = std::source_location::current()) {
    const ScopedTimeout timeout(internal::kTestTimeout, location);
    for (;;) {
      if (Poll(Poller::kNever) > 0 && (events_[0].ready & bits) != 0) return events_[0];
    }
  }

  // Registers the local end, and returns its first event.
  PollEvent AddAndWaitForEvent(std::source_location location = std::source_location::current()) {
    EXPECT_EQ(poller_->Add(pair_.local, &pair_), 0);
    return WaitForEvent(PollEvent::kWritable, location);
  }

  void SendByte() const { ASSERT_EQ(write(pair_.peer, "x", 1), 1); }

  // Returns whether a wait lasts until its deadline. It tries twice, because a signal may end one
  // wait.
  bool WaitReachesDeadline() {
    for (int attempt = 0; attempt < 2; ++attempt) {
      const Poller::Nanos deadline = MonotonicNow() + (2 * kMillisecond);
      if (Poll(deadline) == 0 && MonotonicNow() >= deadline) return true;
    }
    return false;
  }

  std::unique_ptr<Poller> poller_ = MakePoller();
  std::array<PollEvent, 8> events_{};
  TcpPair pair_;
};

TEST_F(PollerConformance, ReportsEachChangeOnceWithItsToken) {
  const PollEvent first = AddAndWaitForEvent();
  EXPECT_EQ(first.token, &pair_);
  EXPECT_EQ(first.ready, PollEvent::kWritable);
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(Poll(Poller::kNoWait), 0U);
    SendByte();
    EXPECT_EQ(WaitForEvent(PollEvent::kReadable).ready & PollEvent::kReadToTheEnd, 0U);
  }
}

TEST_F(PollerConformance, ReportsWritableWhenFullSocketDrains) {
  AddAndWaitForEvent();
  std::vector<char> bytes(1 << 16);
  ssize_t unread_bytes = 0;
  for (ssize_t sent = 0; sent >= 0; sent = send(pair_.local, bytes.data(), 1 << 16, MSG_DONTWAIT)) {
    unread_bytes += sent;
  }
  {
    const ScopedTimeout timeout;
    while (unread_bytes > 0) unread_bytes -= read(pair_.peer, bytes.data(), bytes.size());
  }
  EXPECT_EQ(WaitForEvent(PollEvent::kWritable).token, &pair_);
}

TEST_F(PollerConformance, ReportsHangUpThatArrivesWithData) {
  AddAndWaitForEvent();
  SendByte();
  shutdown(pair_.peer, SHUT_WR);
  EXPECT_NE(WaitForEvent(PollEvent::kHangUp).ready & PollEvent::kReadable, 0U);
}

TEST_F(PollerConformance, ResetReportsBothDirections) {
  AddAndWaitForEvent();
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(pair_.peer, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  pair_.ClosePeer();
  const std::uint32_t both = PollEvent::kReadable | PollEvent::kWritable;
  EXPECT_EQ(WaitForEvent(PollEvent::kError).ready & both, both);
}

TEST_F(PollerConformance, ClosedPipeIsReadable) {
  std::array<int, 2> pipe_fds{};
  ASSERT_EQ(pipe(pipe_fds.data()), 0);
  ASSERT_EQ(poller_->Add(pipe_fds[0], nullptr), 0);
  close(pipe_fds[1]);
  EXPECT_NE(WaitForEvent(PollEvent::kHangUp).ready & PollEvent::kReadable, 0U);
  close(pipe_fds[0]);
}

TEST_F(PollerConformance, RejectsBadDescriptorsAndPreservesErrno) {
  const PollEvent first = AddAndWaitForEvent();
  const int file = memfd_create("regular", 0);
  errno = EDOM;
  EXPECT_EQ(poller_->Add(-1, nullptr), EBADF);
  EXPECT_EQ(poller_->Add(INT_MAX, nullptr), EBADF);
  EXPECT_EQ(poller_->Add(file, nullptr), EPERM);
  EXPECT_EQ(poller_->Add(pair_.local, nullptr), EEXIST);
  for (const int fd : {-1, INT_MAX, file}) poller_->Remove(fd);
  EXPECT_EQ(errno, EDOM);
  close(file);
  EXPECT_FALSE(first.stale());
  SendByte();
  EXPECT_EQ(WaitForEvent(PollEvent::kReadable).token, &pair_);
}

TEST_F(PollerConformance, ReusedDescriptorNumberGetsNoStaleEvent) {
  const PollEvent old = AddAndWaitForEvent();
  SendByte();
  // The old socket stays open and readable under another descriptor number.
  const int copy = dup(pair_.local);
  poller_->Remove(pair_.local);
  TcpPair other;
  ASSERT_EQ(dup2(other.local, pair_.local), pair_.local);
  ASSERT_EQ(poller_->Add(pair_.local, &other), 0);
  EXPECT_TRUE(old.stale());
  EXPECT_FALSE(old.IfCurrent([] { ADD_FAILURE(); }));
  ASSERT_EQ(Poll(Poller::kNoWait), 1U);
  EXPECT_EQ(events_[0].token, &other);
  EXPECT_EQ(events_[0].ready, PollEvent::kWritable);
  close(copy);
}

TEST_F(PollerConformance, NoTokenIsUsedAfterRemove) {
  const ScopedTimeout timeout;
  std::atomic<bool> done{false};
  std::atomic<int> use_count{0};
  std::thread polling_thread([&] {
    while (!done) {
      for (const PollEvent& event : std::span(events_).first(Poll(Poller::kNever))) {
        event.IfCurrent([&] {
          EXPECT_TRUE(*static_cast<bool*>(event.token));
          ++use_count;
        });
      }
    }
  });
  std::array<bool, 64> alive{};
  for (int round = 0; round < 5000 || use_count == 0; ++round) {
    bool& token = alive[round % alive.size()];
    token = true;
    const int fd = eventfd(1, 0);
    EXPECT_EQ(poller_->Add(fd, &token), 0);
    poller_->Remove(fd);
    token = false;
    close(fd);
  }
  done = true;
  poller_->Wake();
  polling_thread.join();
}

TEST_F(PollerConformance, ConcurrentPollsReceiveEachEventOnce) {
  const ScopedTimeout timeout;
  constexpr int kDescriptorCount = 600;
  std::vector<std::atomic<int>> event_counts(kDescriptorCount);
  std::atomic<int> total_event_count{0};
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      std::array<PollEvent, 3> events{};
      while (total_event_count < kDescriptorCount) {
        for (const PollEvent& event :
             std::span(events).first(poller_->Poll(events, Poller::kNever))) {
          ++*static_cast<std::atomic<int>*>(event.token);
          ++total_event_count;
        }
      }
      poller_->Wake();
    });
  }
  std::vector<int> fds;
  for (std::atomic<int>& count : event_counts) {
    EXPECT_EQ(poller_->Add(fds.emplace_back(eventfd(0, 0)), &count), 0);
  }
  threads.clear();
  for (const std::atomic<int>& count : event_counts) EXPECT_EQ(count, 1);
  for (const int fd : fds) close(fd);
}

TEST_F(PollerConformance, DeadlineHasSubMillisecondPrecision) {
  EXPECT_TRUE(WaitReachesDeadline());
  EXPECT_EQ(Poll(INT64_MIN), 0U);
  // A busy machine delays some waits, but rounding up to milliseconds would delay all of them.
  Poller::Nanos min_wait = Poller::kNever;
  for (int i = 0; i < 1000 && min_wait >= kMillisecond; ++i) {
    const Poller::Nanos start = MonotonicNow();
    EXPECT_EQ(Poll(start + (100 * kMicrosecond)), 0U);
    const Poller::Nanos waited = MonotonicNow() - start;
    if (waited >= 100 * kMicrosecond) min_wait = std::min(min_wait, waited);
  }
  EXPECT_LT(min_wait, kMillisecond);
}

TEST_F(PollerConformance, EarlyWakesCoalesceAndSurviveNonBlockingPolls) {
  for (int i = 0; i < 100; ++i) poller_->Wake();
  EXPECT_EQ(Poll(Poller::kNoWait), 0U);
  EXPECT_EQ(Poll(MonotonicNow() - 1), 0U);
  const Poller::Nanos deadline = GetTestDeadline();
  EXPECT_EQ(Poll(deadline), 0U);
  EXPECT_LT(MonotonicNow(), deadline) << "a non-blocking poll consumed the wake-up";
  EXPECT_TRUE(WaitReachesDeadline());
}

TEST_F(PollerConformance, LosesNoWakeWithConcurrentNonBlockingPolls) {
  constexpr int kRounds = 500;
  std::atomic<int> requested_round{0};
  std::atomic<int> acknowledged_round{0};
  std::jthread non_blocking_poller([&] {
    std::array<PollEvent, 1> events{};
    while (acknowledged_round < kRounds) EXPECT_EQ(poller_->Poll(events, Poller::kNoWait), 0U);
  });
  std::jthread blocking_poller([&] {
    while (acknowledged_round < kRounds) {
      const Poller::Nanos deadline = GetTestDeadline();
      Poll(deadline);
      const bool timed_out = MonotonicNow() >= deadline;
      EXPECT_FALSE(timed_out) << "the wake-up of round " << requested_round << " was lost";
      acknowledged_round = timed_out ? kRounds : requested_round.load();
      acknowledged_round.notify_one();
    }
  });
  for (int round = 1; round <= kRounds; ++round) {
    requested_round = round;
    poller_->Wake();
    acknowledged_round.wait(round - 1);
  }
}

}  // namespace
}  // namespace weft
