// The conformance tests for a Poller's batches, and for its fallbacks when the kernel denies a
// system call.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <numeric>
#include <source_location>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "weft/base/clock.h"
#include "weft/base/deny_syscalls.h"
#include "weft/base/fatal.h"
#include "weft/base/test_util.h"
#include "weft/netpoll/poller.h"
#include "weft/netpoll/test_sockets.h"

namespace weft {
namespace {

using internal::TcpPair;

void RunAll(IoBatch& batch, std::vector<Transfer>& transfers) {
  std::vector<Transfer*> pointers;
  pointers.reserve(transfers.size());
  for (Transfer& transfer : transfers) pointers.push_back(&transfer);
  batch.Run(pointers);
}

// Sends and receives more integers than a ring holds, with one transfer for each. Returns whether
// all of them arrived in order.
bool TransfersIntegersInOrder(IoBatch& batch) {
  std::array<int, 2> fds{};
  WEFT_CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()) == 0);
  std::vector<int> sent(500);
  std::iota(sent.begin(), sent.end(), 1);
  std::vector<int> received(sent.size());
  std::vector<Transfer> transfers;
  for (std::size_t i = 0; i < sent.size(); ++i) {
    transfers.push_back(Transfer::Send(fds[0], &sent[i], sizeof(int)));
    transfers.push_back(Transfer::Receive(fds[1], &received[i], sizeof(int)));
  }
  RunAll(batch, transfers);
  for (const int fd : fds) close(fd);
  for (const Transfer& transfer : transfers) {
    if (transfer.result != sizeof(int)) return false;
  }
  return received == sent;
}

class BatchConformance : public testing::Test {
 protected:
  std::unique_ptr<Poller> poller_ = MakePoller();
  IoBatch& batch_ = poller_->NewBatch();
  TcpPair pair_;
};

TEST_F(BatchConformance, RunsTransfersInOrder) {
  batch_.Run({});
  EXPECT_TRUE(TransfersIntegersInOrder(batch_));
}

TEST_F(BatchConformance, CanMoveBetweenThreadsThatExit) {
  const bool batched = batch_.batches();
  for (int i = 0; i < 4; ++i) {
    std::thread([&] { EXPECT_TRUE(TransfersIntegersInOrder(batch_)); }).join();
  }
  EXPECT_EQ(batch_.batches(), batched);
}

TEST_F(BatchConformance, LeavesNoReceivePending) {
  const internal::ScopedTimeout timeout;
  char byte = 0;
  std::vector<Transfer> transfers(2, Transfer::Receive(pair_.local, &byte, 1));
  RunAll(batch_, transfers);
  for (const Transfer& transfer : transfers) EXPECT_EQ(transfer.result, -EAGAIN);
  ASSERT_EQ(write(pair_.peer, "x", 1), 1);
  char later_byte = 0;
  EXPECT_EQ(read(pair_.local, &later_byte, 1), 1);
  EXPECT_EQ(later_byte, 'x');
  EXPECT_EQ(byte, 0);
}

TEST_F(BatchConformance, FullSocketGivesShortSendThenEagain) {
  // This uses a Unix socket, because a late TCP acknowledgment could free buffer space.
  std::array<int, 2> fds{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()), 0);
  const internal::ScopedTimeout timeout;
  const std::vector<char> bytes(1 << 22);
  std::vector<Transfer> transfers(32, Transfer::Send(fds[0], bytes.data(), bytes.size()));
  RunAll(batch_, transfers);
  for (const int fd : fds) close(fd);
  EXPECT_GT(transfers.front().result, 0);
  EXPECT_LT(transfers.front().result, std::ssize(bytes));
  EXPECT_EQ(transfers.back().result, -EAGAIN);
}

TEST_F(BatchConformance, TransfersFailIndependently) {
  shutdown(pair_.local, SHUT_RDWR);
  const int file = memfd_create("regular", 0);
  const TcpPair healthy;
  char byte = 0;
  std::vector<Transfer> transfers = {
      Transfer::Send(-1, "x", 1), Transfer::Send(file, "x", 1), Transfer::Send(pair_.local, "x", 1),
      Transfer::Receive(pair_.local, &byte, 1), Transfer::Send(healthy.local, "x", 1)};
  errno = EDOM;
  RunAll(batch_, transfers);
  EXPECT_EQ(errno, EDOM);
  EXPECT_EQ(transfers[0].result, -EBADF);
  EXPECT_EQ(transfers[1].result, -ENOTSOCK);
  EXPECT_EQ(transfers[2].result, -EPIPE);
  EXPECT_EQ(transfers[3].result, 0);
  EXPECT_EQ(transfers[4].result, 1);
  close(file);
}

class FallbackConformanceDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!internal::CanDenySyscalls()) GTEST_SKIP() << "seccomp is unavailable";
  }

  template <class F>
  static void ExpectInChild(F scenario,
                            std::source_location location = std::source_location::current()) {
    const auto run = [&] {
      const internal::ScopedTimeout timeout(internal::kTestTimeout, location);
      _exit(scenario(*MakePoller()) ? 0 : 1);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
  }
};

TEST_F(FallbackConformanceDeathTest, WorksWithoutIoUring) {
  ExpectInChild([](Poller& poller) {
    internal::DenySyscalls({SYS_io_uring_setup}, EPERM);
    IoBatch& batch = poller.NewBatch();
    return !batch.batches() && TransfersIntegersInOrder(batch);
  });
}

TEST_F(FallbackConformanceDeathTest, LosesNoTransferWhenIoUringIsDeniedLater) {
  ExpectInChild([](Poller& poller) {
    IoBatch& batch = poller.NewBatch();
    WEFT_CHECK(TransfersIntegersInOrder(batch));
    internal::DenySyscalls({SYS_io_uring_enter}, ENOSYS);
    return TransfersIntegersInOrder(batch) && !batch.batches();
  });
}

TEST_F(FallbackConformanceDeathTest, WaitsAndWakesWithoutEpollPwait2) {
  for (const unsigned error : {ENOSYS, EPERM}) {
    ExpectInChild([error](Poller& poller) {
      internal::DenySyscalls({SYS_epoll_pwait2}, error);
      std::array<PollEvent, 1> events{};
      const Poller::Nanos long_deadline = MonotonicNow() + (3600 * kSecond);
      poller.Wake();
      WEFT_CHECK(poller.Poll(events, long_deadline) == 0);
      const Poller::Nanos short_deadline = MonotonicNow() + (300 * kMicrosecond);
      WEFT_CHECK(poller.Poll(events, short_deadline) == 0 && MonotonicNow() >= short_deadline);
      TcpPair pair;
      WEFT_CHECK(poller.Add(pair.local, &pair) == 0);
      return poller.Poll(events, long_deadline) == 1 && events[0].token == &pair;
    });
  }
}

}  // namespace
}  // namespace weft
