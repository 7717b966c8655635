#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

#include "weft/net/internal/io_result.h"
#include "weft/net/internal/nonblocking_io.h"
#include "weft/net/test_support.h"

namespace weft::net {
namespace {

std::pair<Conn, Conn> AdoptNewPipe(int flags = 0) {
  std::array<int, 2> ends{};
  CHECK_EQ(pipe2(ends.data(), flags), 0);
  return {ValueOrDie(Conn::Adopt(ends[0])), ValueOrDie(Conn::Adopt(ends[1]))};
}

bool IsBlocking(int fd) { return (fcntl(fd, F_GETFL) & O_NONBLOCK) == 0; }

WEFT_TEST(AdoptTest, PipeKeepsItsModeAndTransfersLargeData) {
  const std::string sent = MakeTestData(300'000);
  for (const int flags : {0, O_NONBLOCK}) {
    auto [read_end, write_end] = AdoptNewPipe(flags);
    WaitGroup writer;
    GoUntilParked(writer, [&, &conn = write_end] {
      EXPECT_OK(conn.WriteV({"", sent, "!"}));
      EXPECT_EQ(IsBlocking(conn.native_handle()), flags == 0);
      EXPECT_OK(conn.Close());
    });
    EXPECT_TRUE(ReadToEnd(read_end) == sent + "!");
    EXPECT_EQ(IsBlocking(read_end.native_handle()), flags == 0);
  }
}

WEFT_TEST(AdoptTest, BlockingPipeHonorsDeadlines) {
  auto [read_end, write_end] = AdoptNewPipe();
  read_end.SetDeadline(Now() + 1ms);
  EXPECT_TRUE(HasStatus(ReadSome(read_end), StatusCode::kDeadlineExceeded, "read descriptor"));
  write_end.SetDeadline(Now() + 2ms);
  EXPECT_TRUE(HasStatus(write_end.Write(std::string(kLargeTransferSize, 'x')),
                        StatusCode::kDeadlineExceeded));
}

// Returns the master and the slave of a new pseudo-terminal, in blocking mode.
std::array<int, 2> OpenPseudoTerminal() {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  if (master < 0 || unlockpt(master) != 0) return {-1, -1};
  return {master, ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY)};
}

// Transfers on an empty and on a full pipe, as happens when another process takes the data or the
// buffer space that poll has reported.
void ExpectTransfersDoNotBlock(int read_fd, int write_fd) {
  std::string bytes(10'000, 'x');
  EXPECT_TRUE(HasError(internal::ReadNonblocking(read_fd, bytes), internal::IoError::kWouldBlock));
  internal::IoResult<std::size_t> size = internal::WriteNonblocking(write_fd, bytes);
  EXPECT_GT(size.value_or(0), 0U);
  while (size.value_or(0) > 0) size = internal::WriteNonblocking(write_fd, bytes);
  EXPECT_TRUE(HasError(size, internal::IoError::kWouldBlock));
  EXPECT_TRUE(IsBlocking(read_fd) && IsBlocking(write_fd));
}

TEST(AdoptTest, TransferOnBlockingPipeOrFifoDoesNotBlock) {
  if (internal::kThreadSanitizer) {
    GTEST_SKIP() << "under TSan, transfers use read and write, which may block";
  }
  const auto [read_end, write_end] = AdoptNewPipe();
  ExpectTransfersDoNotBlock(read_end.native_handle(), write_end.native_handle());

  const std::string path = absl::StrCat(testing::TempDir(), "/fifo-", getpid());
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  Conn fifo = ValueOrDie(Conn::Adopt(open(path.c_str(), O_RDWR | O_NOFOLLOW)));
  unlink(path.c_str());
  ExpectTransfersDoNotBlock(fifo.native_handle(), fifo.native_handle());
  EXPECT_TRUE(ValueOrDie(ReadSome(fifo)).starts_with("x"));
}

WEFT_TEST(AdoptTest, FullTerminalHonorsDeadlines) {
  if (internal::kThreadSanitizer) {
    GTEST_SKIP() << "under TSan, transfers use read and write, which may block";
  }
  const auto [master, slave] = OpenPseudoTerminal();
  if (slave < 0) GTEST_SKIP() << "this system has no pseudo-terminals";
  const Conn master_conn = ValueOrDie(Conn::Adopt(master));
  Conn slave_conn = ValueOrDie(Conn::Adopt(slave));
  slave_conn.SetDeadline(Now() + 20ms);
  EXPECT_TRUE(HasStatus(slave_conn.Write(std::string(kLargeTransferSize, 'x')),
                        StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(IsBlocking(slave));
}

WEFT_TEST(AdoptTest, PipeRaisesNoSigpipe) {
  auto [read_end, write_end] = AdoptNewPipe();
  WaitGroup writer;
  GoUntilParked(writer, [&conn = write_end] {
    EXPECT_TRUE(HasStatus(conn.Write(std::string(kLargeTransferSize, 'x')),
                          StatusCode::kFailedPrecondition, "Broken"));
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    EXPECT_EQ(sigismember(&mask, SIGPIPE), 0);
  });
  EXPECT_OK(read_end.Close());
}

WEFT_TEST(AdoptTest, WrongEndOfPipeFailsImmediately) {
  auto [read_end, write_end] = AdoptNewPipe();
  EXPECT_TRUE(
      HasStatus(read_end.Write("x"), StatusCode::kFailedPrecondition, "Bad file descriptor"));
  EXPECT_TRUE(
      HasStatus(ReadSome(write_end), StatusCode::kFailedPrecondition, "Bad file descriptor"));
  EXPECT_TRUE(HasStatus(Conn::Adopt(-1), StatusCode::kFailedPrecondition, "adopt descriptor -1"));
}

WEFT_TEST(AdoptTest, ReadsAndWritesRegularFile) {
  std::string path = testing::TempDir() + "/file-XXXXXX";
  Conn file = ValueOrDie(Conn::Adopt(mkstemp(path.data())));
  unlink(path.c_str());
  const std::string sent = MakeTestData(100'000);
  EXPECT_OK(file.Write(sent));
  ASSERT_EQ(lseek(file.native_handle(), 0, SEEK_SET), 0);
  EXPECT_TRUE(ReadToEnd(file) == sent);
}

WEFT_TEST(AdoptTest, BlockingSocketKeepsItsModeAndHonorsDeadlines) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  Conn local = ValueOrDie(Conn::Adopt(ends[0]));
  Conn peer = ValueOrDie(Conn::Adopt(ends[1]));
  local.SetDeadline(Now() + 1ms);
  EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kDeadlineExceeded));
  peer.SetDeadline(Now() + 1ms);
  EXPECT_TRUE(
      HasStatus(peer.Write(std::string(kLargeTransferSize, 'x')), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(IsBlocking(ends[0]));
}

WEFT_TEST(WaitFdTest, WakesEveryWaiterAndConsumesNoData) {
  auto [local, peer] = MakeConnectedPair();
  const int fd = local.native_handle();
  EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLIN | POLLOUT)), POLLOUT);
  WaitGroup waiters;
  for (int i = 0; i < 3; ++i) {
    GoUntilParked(waiters, [&] { EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLIN)), POLLIN); });
  }
  EXPECT_OK(peer.Write("x"));
  waiters.Wait();
  EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLIN)), POLLIN);
  EXPECT_EQ(ValueOrDie(ReadSome(local)), "x");
}

WEFT_TEST(WaitFdTest, ReportsContextDeadlineHangUpAndInvalidDescriptor) {
  auto [read_end, write_end] = AdoptNewPipe();
  const int fd = read_end.native_handle();
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(WaitFd(scope.context(), fd, POLLIN), StatusCode::kDeadlineExceeded));
  WaitGroup waiter;
  GoUntilParked(waiter, [&] { EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLIN)), POLLHUP); });
  EXPECT_OK(write_end.Close());
  for (const int invalid_fd : {-1, 1 << 20}) {
    EXPECT_TRUE(HasStatus(WaitFd(invalid_fd, POLLIN), StatusCode::kFailedPrecondition,
                          "Bad file descriptor"));
  }
}

void ExpectWaitReportsEachDescriptor() {
  auto [first, first_peer] = MakeConnectedPair();
  auto [second, second_peer] = MakeConnectedPair();
  std::array<pollfd, 3> fds = {
      {{first.native_handle(), POLLIN, 0}, {-1, POLLIN, 0}, {second.native_handle(), POLLIN, 0}}};
  const CancelScope timeout(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(WaitFd(timeout.context(), fds), StatusCode::kDeadlineExceeded));
  WaitGroup writer;
  writer.Go([&conn = second_peer] { EXPECT_OK(conn.Write("x")); });
  EXPECT_EQ(ValueOrDie(WaitFd(fds)), 1);
  EXPECT_EQ(fds[0].revents | fds[1].revents, 0);
  EXPECT_EQ(fds[2].revents, POLLIN);
  fds[1].fd = 1 << 20;
  EXPECT_EQ(ValueOrDie(WaitFd(fds)), 2);
  EXPECT_EQ(fds[1].revents, POLLNVAL);
}

WEFT_TEST(WaitFdTest, WaitsForSeveralDescriptors) {
  // Each call reuses the previous one's descriptor numbers.
  for (int round = 0; round < 3; ++round) ExpectWaitReportsEachDescriptor();
  RunOnPlainThread(ExpectWaitReportsEachDescriptor);
}

WEFT_TEST(WaitFdTest, WaitsForDifferentEventsOfOneDescriptorWithoutDuplicate) {
  auto [local, peer] = MakeConnectedPair();
  const int fd = local.native_handle();
  WaitGroup hang_up_waiter;
  WaitGroup input_waiter;
  GoUntilParked(hang_up_waiter, [&] { EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLRDHUP)), POLLRDHUP); });
  const std::ptrdiff_t descriptor_count = CountDescriptors();
  GoUntilParked(input_waiter, [&] { EXPECT_EQ(ValueOrDie(WaitFd(fd, POLLIN)), POLLIN); });
  EXPECT_EQ(CountDescriptors(), descriptor_count);
  EXPECT_OK(peer.Write("x"));
  input_waiter.Wait();
  EXPECT_OK(peer.CloseWrite());
}

WEFT_TEST(WaitFdTest, LosesNoEventUnderLoad) {
  RunInParallel(50, [](int /*index*/) {
    auto [local, peer] = MakeConnectedPair("unix", MakeUniqueUnixAddress());
    const auto echo = [](Conn& conn) {
      for (int round = 0; round < 20; ++round) {
        EXPECT_EQ(ValueOrDie(WaitFd(conn.native_handle(), POLLIN)) & POLLIN, POLLIN);
        EXPECT_OK(conn.Write(ValueOrDie(ReadSome(conn))));
      }
    };
    EXPECT_OK(local.Write("x"));
    WaitGroup group;
    group.Go([&, &conn = peer] { echo(conn); });
    echo(local);
  });
}

}  // namespace
}  // namespace weft::net
