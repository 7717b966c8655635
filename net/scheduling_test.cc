// Tests connections with plain threads, successive runtimes, and goroutines that do not yield.

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "weft/net/internal/poller_io_source.h"
#include "weft/net/test_support.h"
#include "weft/scheduler/extension/inspect.h"
#include "weft/scheduler/stack_usage.h"

namespace weft::net {
namespace {

void CheckPlainThreadTransfers() {
  const std::string sent = MakeTestData(kLargeTransferSize);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    // Calls `unblock` while a plain thread is blocked in Read, and returns the code of that Read.
    const auto unblock_read = [&](auto unblock) {
      const CancelScope scope(Context::Background());
      absl::Status status;
      std::jthread reader =
          StartThreadUntilBlocked([&] { status = ReadSome(local, scope.context()).status(); });
      unblock(scope);
      reader.join();
      local.SetDeadline(kNoDeadline);
      return status.code();
    };
    EXPECT_EQ(unblock_read([&](auto&) { EXPECT_OK(peer.Write("x")); }), StatusCode::kOk);
    EXPECT_EQ(unblock_read([](auto& scope) { scope.Cancel(); }), StatusCode::kCancelled);
    EXPECT_EQ(unblock_read([&](auto&) { local.SetDeadline(Now() + 1ms); }),
              StatusCode::kDeadlineExceeded);

    std::jthread writer([&] { EXPECT_OK(local.Write(sent)); });
    std::string received(sent.size(), '\0');
    EXPECT_OK(peer.ReadFull(received));
    EXPECT_TRUE(received == sent);
    writer.join();
    EXPECT_EQ(unblock_read([&](auto&) { EXPECT_OK(local.Close()); }), StatusCode::kCancelled);
  });
}

TEST(PlainThreadTest, WorksWithoutRuntime) { CheckPlainThreadTransfers(); }

WEFT_TEST(PlainThreadTest, WorksAlongsideGoroutines) { CheckPlainThreadTransfers(); }

TEST(PlainThreadTest, BlocksInAcceptAndWaitFd) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  absl::StatusOr<Conn> server;
  std::jthread acceptor = StartThreadUntilBlocked([&] { server = listener.Accept(); });
  const Conn client = ValueOrDie(Dial("tcp", listener.address()));
  acceptor.join();
  ASSERT_OK(server.status());

  const std::jthread waiter = StartThreadUntilBlocked(
      [&] { EXPECT_EQ(ValueOrDie(WaitFd(client.native_handle(), POLLIN)), POLLIN); });
  EXPECT_OK(server->Write("x"));
}

// `stat_fd` is a descriptor of the thread's stat file in /proc.
bool IsThreadSleeping(int stat_fd) {
  std::array<char, 128> stat{};
  return pread(stat_fd, stat.data(), stat.size(), 0) > 0 && std::string_view(stat).contains(") S ");
}

TEST(PlainThreadTest, IsUnblockedWhileDescriptorsAreExhausted) {
  if (internal::kAddressSanitizer) GTEST_SKIP() << "UBSan needs a pipe to check a thread's state";
  std::pair<Conn, Conn> ends = MakeConnectedPair();
  // StartThreadUntilBlocked would need a free descriptor, so the reader opens the file beforehand.
  std::atomic<int> stat_fd = -1;
  std::jthread reader([&] {
    const int fd = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    const ScopedDescriptorLimit descriptor_limit(3);
    stat_fd = fd;
    EXPECT_TRUE(HasStatus(ReadSome(ends.first), StatusCode::kCancelled));
  });
  SleepUntil([&] { return IsThreadSleeping(stat_fd); });
  EXPECT_OK(ends.first.Close());
  reader.join();
  close(stat_fd);
}

// Starts one goroutine that holds the IoLock for reading from `conn`, and one that waits for that
// lock. The caller's runtime must abandon them.
void StartReadersToAbandon(Conn& conn) {
  for (int i = 0; i < 2; ++i) {
    GoUntilParked([&conn] {
      std::array<char, 8> buffer{};
      conn.Read(buffer).IgnoreError();
      ADD_FAILURE() << "an abandoned goroutine ran";
    });
  }
}

TEST(RuntimeLifetimeTest, ConnIsUsableAfterItsReadersAreAbandoned) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    weft::Run({.procs = 2}, [&] { StartReadersToAbandon(local); });
    EXPECT_FALSE(internal::PollerIoSource::Find()->HasWaiters());
    weft::Run({.procs = 1}, [&] {
      WaitGroup reader;
      GoUntilParked(reader, [&] { EXPECT_EQ(ValueOrDie(ReadSome(local)), "second runtime"); });
      EXPECT_OK(peer.Write("second runtime"));
      reader.Wait();
      StartReadersToAbandon(local);
    });
    EXPECT_OK(peer.Write("no runtime"));
    EXPECT_EQ(ValueOrDie(ReadSome(local)), "no runtime");

    weft::Run({.procs = 2}, [&] { StartReadersToAbandon(local); });
    EXPECT_OK(local.Close());
    EXPECT_EQ(ReadToEnd(peer), "");
  });
}

// No other call uses the connection after the runtime has ended, so only the threads' own
// ScopedAbandonmentHandlers can hand off the lock.
TEST(RuntimeLifetimeTest, WaitingThreadsAcquireLockOfAbandonedGoroutine) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    const CancelScope scope(Context::Background());
    // A wait with a context is contested, and one without is not.
    for (const Context& context : {Context::Background(), scope.context()}) {
      std::string received = "..";
      std::atomic<int> finished_count = 0;
      std::vector<std::jthread> readers;
      weft::Run({.procs = 2}, [&] {
        StartReadersToAbandon(local);
        for (char& byte : received) {
          readers.push_back(StartThreadUntilBlocked([&] {
            EXPECT_OK(local.ReadFull(context, {&byte, 1}));
            ++finished_count;
          }));
        }
      });
      EXPECT_OK(peer.Write("ab"));
      SleepUntil([&] { return finished_count == 2; });
      std::ranges::sort(received);
      EXPECT_EQ(received, "ab");
    }
  });
}

TEST(RuntimeLifetimeTest, ForkedChildUsesItsOwnPoller) {
  std::pair<Conn, Conn> ends = MakeConnectedPair();
  const auto transfer_byte = [&] {
    weft::Run({.procs = 1}, [&] {
      WaitGroup reader;
      GoUntilParked(reader, [&] { CHECK_EQ(ValueOrDie(ReadSome(ends.first)), "x"); });
      CHECK(ends.second.Write("x").ok());
    });
  };
  transfer_byte();
  const pid_t child = fork();
  if (child == 0) {
    alarm(15);  // The child does not inherit the test's timeout.
    transfer_byte();
    _exit(ends.first.Close().ok() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  transfer_byte();
}

// Limits the loops of the fairness tests, which starve every other goroutine if the runtime is
// unfair. So the loop itself must end and report the failure.
constexpr Duration kStarvationTimeout = 10s;

WEFT_TEST(FairnessTest, SecondConnectionIsServedWhileWokenGoroutineSpins) {
  std::pair<Conn, Conn> first = MakeConnectedPair();
  std::pair<Conn, Conn> second = MakeConnectedPair();
  std::atomic<bool> second_served = false;
  WaitGroup group;
  GoUntilParked(group, [&] { second_served = ReadSome(second.first).ok(); });
  GoUntilParked(group, [&] {
    ValueOrDie(ReadSome(first.first));
    CHECK_EQ(write(second.second.native_handle(), "x", 1), 1);
    const Time deadline = Now() + kStarvationTimeout;
    while (!second_served && Now() < deadline) SpinFor(10us);
    EXPECT_TRUE(second_served);
  });
  EXPECT_OK(first.second.Write("x"));
}

// The write joins a batch, because another goroutine is runnable. That one never yields.
TEST(FairnessTest, BatchedWriteDoesNotWaitForBusyGoroutine) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    ForEachStreamType([](Conn& local, Conn& peer) {
      std::atomic<bool> received = false;
      const std::jthread reader([&] { received = ReadSome(peer).ok(); });
      WaitGroup group;
      group.Go([&] { BusyWaitUntil([&] { return received.load(); }); });
      EXPECT_OK(local.Write("x"));
      group.Wait();
      EXPECT_TRUE(received);
    });
  });
}

TEST(FairnessTest, GoroutineWithAlwaysReadySocketIsPreempted) {
  weft::Run({.procs = 1, .time_slice = 1ms}, [] {
    std::pair<Conn, Conn> ends = MakeConnectedPair();
    std::atomic<bool> stop_requested = false;
    std::atomic<int> transfer_count = 0;
    WaitGroup group;
    group.Go([&] {
      std::array<char, 1> byte{};
      const Time deadline = Now() + kStarvationTimeout;
      for (; !stop_requested && Now() < deadline; ++transfer_count) {
        CHECK(ends.first.Write("x").ok() && ends.second.ReadFull(byte).ok());
      }
      EXPECT_TRUE(stop_requested) << "the main goroutine was starved";
    });
    // In each round, the other goroutine gets the processor and loses it again.
    for (int round = 0; round < 5; ++round) {
      const int previous_count = transfer_count;
      YieldUntil([&] { return transfer_count != previous_count; });
    }
    stop_requested = true;
  });
}

WEFT_TEST(PrivateStackTest, ReaderWaitsOffStack) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    const CancelScope scope(Context::Background(), 1h);
    std::atomic<const internal::Goroutine*> reader = nullptr;
    WaitGroup group;
    group.Go({.private_stack = true}, [&] {
      reader = internal::CurrentGoroutine();
      std::array<char, 1> byte{};
      EXPECT_OK(local.ReadFull(scope.context(), byte));
    });
    SleepUntil([&] { return reader != nullptr && IsParked(*reader); });
    EXPECT_TRUE(reader.load()->waits_off_stack.load(std::memory_order_relaxed));
    EXPECT_OK(peer.Write("x"));
    group.Wait();
  });
}

TEST(PrivateStackTest, PackedReaderReceivesData) {
  if (internal::kSanitized) GTEST_SKIP() << "instrumented frames take more than a page";
  weft::Run([] {
    if (!internal::GetSchedulerComponents().stack_allocator.uses_guard_regions()) {
      GTEST_SKIP() << "packing needs guard regions";
    }
    const std::size_t packed_count = ReadStackUsage().packed_stacks;
    std::pair<Conn, Conn> ends = MakeConnectedPair();
    WaitGroup group;
    group.Go({.private_stack = true}, [&] {
      std::array<char, 2> bytes{};
      EXPECT_OK(ends.first.ReadFull(bytes));
      EXPECT_EQ(std::string(bytes.data(), bytes.size()), "ab");
    });
    EXPECT_OK(ends.second.Write("a"));
    SleepUntil([&] { return ReadStackUsage().packed_stacks > packed_count; });
    EXPECT_OK(ends.second.Write("b"));
  });
}

// Opens `count` connections at once, has each echo its index, and closes them.
void EchoOnConnections(int count) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  WaitGroup servers;
  std::vector<Conn> clients;
  for (int i = 0; i < count; ++i) {
    clients.push_back(ValueOrDie(Dial("tcp", listener.address())));
    servers.Go([conn = ValueOrDie(listener.Accept())]() mutable {
      std::array<char, 8> buffer{};
      while (const std::size_t size = conn.Read(buffer).value_or(0)) {
        EXPECT_OK(conn.Write({buffer.data(), size}));
      }
    });
  }
  for (int i = 0; i < count; ++i) EXPECT_OK(clients[i].Write(absl::StrCat(i)));
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(ValueOrDie(ReadSome(clients[i])), absl::StrCat(i));
    EXPECT_OK(clients[i].SetLinger(0s));  // A reset leaves no port in TIME_WAIT.
  }
}

TEST(ScaleTest, NineThousandConnectionsLeakNothing) {
  // With more connections, TSan runs out of memory mappings.
  constexpr int kConnectionCount = internal::kThreadSanitizer ? 900 : 9'000;
  const ScopedDescriptorLimit descriptor_limit((2 * kConnectionCount) + 500);
  if (!descriptor_limit.applied()) GTEST_SKIP() << "the hard limit on descriptors is too low";
  weft::Run({.procs = 2}, [] {
    EchoOnConnections(500);
    const std::ptrdiff_t descriptor_count = CountDescriptors();
    const std::size_t heap_bytes = mallinfo2().uordblks;
    EchoOnConnections(kConnectionCount);
    // A processor's ring, or a file in /proc that sysmon is reading, may have been opened.
    EXPECT_LE(CountDescriptors(), descriptor_count + 3);
    EXPECT_LT(mallinfo2().uordblks, heap_bytes + (kConnectionCount * 16))
        << "malloc's minimum chunk size is 32 bytes";
  });
}

}  // namespace
}  // namespace weft::net
