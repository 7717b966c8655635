// The libc calls here stand for a library's. //tests/libraries:clients_test uses real libraries.

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/base/attributes.h"
#include "weft/net/internal/address.h"
#include "weft/net/test_support.h"
#include "weft/syscall/probe.h"

namespace weft::net {
namespace {

// The descriptor `fd` is in blocking mode, and `peer` is its other end.
struct BlockingPair {
  static BlockingPair MakeSockets(int type = SOCK_STREAM) {
    std::array<int, 2> ends{};
    CHECK_EQ(socketpair(AF_UNIX, type, 0, ends.data()), 0);
    return {ends[0], ValueOrDie(Conn::Adopt(ends[0])), ValueOrDie(Conn::Adopt(ends[1]))};
  }

  // `end_index` is 0 for the read end.
  static BlockingPair MakePipe(int end_index) {
    std::array<int, 2> ends{};
    CHECK_EQ(pipe(ends.data()), 0);
    return {ends[end_index], ValueOrDie(Conn::Adopt(ends[end_index])),
            ValueOrDie(Conn::Adopt(ends[1 - end_index]))};
  }

  int fd;
  Conn owner;
  Conn peer;
};

// Returns errno if `result` is a failure, and otherwise 0.
int GetErrno(long result) { return result < 0 ? errno : 0; }

void ForEachMode(absl::FunctionRef<void(const LibraryOptions&)> body) {
  for (const bool allow_migration : {false, true}) body({.allow_migration = allow_migration});
}

// Runs `call` in a scope, and cancels the context once it waits.
void CancelWhileWaiting(absl::FunctionRef<void()> call) {
  ForEachMode([&](const LibraryOptions& options) {
    const CancelScope cancel_scope(Context::Background());
    WaitGroup caller;
    GoUntilParked(caller, [&] {
      const LibraryScope scope(cancel_scope.context(), options);
      call();
    });
    cancel_scope.Cancel();
  });
}

// Runs `call` in a scope, and `unblock` once it waits.
void UnblockWhileWaiting(absl::FunctionRef<void()> call, absl::FunctionRef<void()> unblock) {
  ForEachMode([&](const LibraryOptions& options) {
    WaitGroup caller;
    GoUntilParked(caller, [&] {
      const LibraryScope scope(Context::Background(), options);
      call();
    });
    unblock();
  });
}

// Returns a blocking socket, and the result of connecting it to the listening socket `listener_fd`.
std::pair<Conn, int> ConnectTo(int listener_fd, timeval timeout = {}) {
  const internal::SocketAddress address = internal::GetLocalAddress(listener_fd);
  Conn conn = ValueOrDie(Conn::Adopt(socket(address.family(), SOCK_STREAM, 0)));
  EXPECT_OK(conn.SetOption(SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
  const int error_number = GetErrno(connect(conn.native_handle(), &address.generic, address.size));
  EXPECT_EQ(fcntl(conn.native_handle(), F_GETFL) & O_NONBLOCK, 0);
  return {std::move(conn), error_number};
}

WEFT_TEST(LibraryScopeTest, ContextEndsBlockedTransfers) {
  const BlockingPair sockets = BlockingPair::MakeSockets();
  const BlockingPair pipe = BlockingPair::MakePipe(0);
  char byte = 0;
  CancelWhileWaiting([&] { EXPECT_EQ(GetErrno(recv(sockets.fd, &byte, 1, 0)), ECONNABORTED); });
  CancelWhileWaiting([&] { EXPECT_EQ(GetErrno(read(sockets.fd, &byte, 1)), ECONNABORTED); });
  CancelWhileWaiting([&] { EXPECT_EQ(GetErrno(read(pipe.fd, &byte, 1)), ECONNABORTED); });

  const std::string bytes(kLargeTransferSize, 'x');
  CancelWhileWaiting([&] {
    // A write that has sent some bytes reports them, and leaves the error to the next one.
    const BlockingPair fresh = BlockingPair::MakeSockets();
    const ssize_t size = write(fresh.fd, bytes.data(), bytes.size());
    EXPECT_TRUE(size > 0 && size < std::ssize(bytes)) << size;
    EXPECT_EQ(GetErrno(send(fresh.fd, "x", 1, 0)), ECONNABORTED);
  });
}

WEFT_TEST(LibraryScopeTest, ContextMakesPollReportErrorAndThenFail) {
  const BlockingPair sockets = BlockingPair::MakeSockets();
  CancelWhileWaiting([&] {
    std::array<pollfd, 2> fds = {{{sockets.fd, POLLIN, 0}, {-1, POLLIN, 0}}};
    EXPECT_EQ(poll(fds.data(), fds.size(), -1), 1);
    EXPECT_EQ(fds[0].revents, POLLIN | POLLERR | POLLHUP);
    EXPECT_EQ(fds[1].revents, 0);
    EXPECT_EQ(poll(fds.data(), fds.size(), 0), 1);
    EXPECT_EQ(GetErrno(ppoll(fds.data(), fds.size(), nullptr, nullptr)), ECANCELED);
  });
  CancelWhileWaiting([&] {
    fd_set fds{};
    FD_SET(sockets.fd, &fds);
    EXPECT_EQ(select(sockets.fd + 1, &fds, nullptr, nullptr, nullptr), 1);
  });
}

WEFT_TEST(LibraryScopeTest, ReadAfterCancelledPollDoesNotBlock) {
  const int fd = eventfd(0, 0);
  CancelWhileWaiting([&] {
    pollfd entry = {.fd = fd, .events = POLLIN, .revents = 0};
    EXPECT_EQ(poll(&entry, 1, -1), 1);
    std::uint64_t count = 0;
    EXPECT_EQ(GetErrno(read(fd, &count, sizeof(count))), ECONNABORTED);
  });
  close(fd);
}

WEFT_TEST(LibraryScopeTest, ShutdownEndsDatagramReceive) {
  ForEachMode([](const LibraryOptions& options) {
    const BlockingPair sockets = BlockingPair::MakeSockets(SOCK_DGRAM);
    WaitGroup caller;
    GoUntilParked(caller, [&] {
      const LibraryScope scope(Context::Background(), options);
      char byte = 0;
      EXPECT_EQ(recv(sockets.fd, &byte, 1, 0), 0);
    });
    shutdown(sockets.fd, SHUT_RD);
  });
}

WEFT_TEST(LibraryScopeTest, EndedContextAffectsOnlySocketsOfInnermostScope) {
  BlockingPair sockets = BlockingPair::MakeSockets();
  const BlockingPair pipe = BlockingPair::MakePipe(1);
  const CancelScope cancel_scope(Context::Background());
  cancel_scope.Cancel();
  {
    const LibraryScope scope(cancel_scope.context());
    EXPECT_EQ(GetErrno(write(sockets.fd, "x", 1)), ECONNABORTED);
    EXPECT_EQ(write(pipe.fd, "x", 1), 1);
    EXPECT_OK(sockets.owner.Write("a"));
    WaitGroup().Go([&] { EXPECT_EQ(write(sockets.fd, "b", 1), 1); });
    const LibraryScope inner_scope(Context::Background());
    EXPECT_EQ(write(sockets.fd, "c", 1), 1);
  }
  EXPECT_EQ(write(sockets.fd, "d", 1), 1);
  EXPECT_EQ(ValueOrDie(ReadSome(sockets.peer)), "abcd");
}

WEFT_TEST(LibraryScopeTest, BlockingWritesAndWaitAllTransferEveryByte) {
  const std::string sent = MakeTestData(600'000);
  const std::array<iovec, 3> parts = {
      {{const_cast<char*>(sent.data()), 10}, {}, {const_cast<char*>(&sent[10]), sent.size() - 10}}};
  std::string received(sent.size(), '\0');
  std::array pairs = {BlockingPair::MakeSockets(), BlockingPair::MakePipe(1)};
  for (BlockingPair& pair : pairs) {
    UnblockWhileWaiting([&] { EXPECT_EQ(writev(pair.fd, parts.data(), 3), std::ssize(sent)); },
                        [&] {
                          EXPECT_OK(pair.peer.ReadFull(received));
                          EXPECT_TRUE(received == sent);
                        });
  }
  UnblockWhileWaiting(
      [&] {
        received.assign(sent.size(), '\0');
        EXPECT_EQ(recv(pairs[0].fd, received.data(), received.size(), MSG_WAITALL),
                  std::ssize(sent));
        EXPECT_TRUE(received == sent);
      },
      [&] { EXPECT_OK(pairs[0].peer.Write(sent)); });
}

WEFT_TEST(LibraryScopeTest, PreservesDatagramSourceAndErrno) {
  PacketConn sender = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  const PacketConn receiver = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  const int fd = receiver.native_handle();
  fcntl(fd, F_SETFL, 0);
  UnblockWhileWaiting(
      [&] {
        std::array<char, 8> buffer{};
        internal::SocketAddress source;
        source.size = internal::SocketAddress::kCapacity;
        errno = EDOM;
        EXPECT_EQ(
            recvfrom(fd, buffer.data(), buffer.size(), MSG_WAITALL, &source.generic, &source.size),
            2);
        EXPECT_EQ(errno, EDOM);
        EXPECT_EQ(source.ToString(), sender.local_address());
      },
      [&] { EXPECT_OK(sender.WriteTo("hi", receiver.local_address())); });
}

WEFT_TEST(LibraryScopeTest, ObeysDescriptorModeAndTimeouts) {
  ForEachMode([](const LibraryOptions& options) {
    BlockingPair sockets = BlockingPair::MakeSockets();
    const LibraryScope scope(Context::Background(), options);
    char byte = 0;
    EXPECT_EQ(GetErrno(recv(sockets.fd, &byte, 1, MSG_DONTWAIT)), EAGAIN);
    fcntl(sockets.fd, F_SETFL, O_NONBLOCK);
    EXPECT_EQ(GetErrno(read(sockets.fd, &byte, 1)), EAGAIN);
    fcntl(sockets.fd, F_SETFL, 0);

    timeval timeout = {.tv_sec = 0, .tv_usec = 4000};
    EXPECT_OK(sockets.owner.SetOption(SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
    const Time start_time = Now();
    EXPECT_EQ(GetErrno(read(sockets.fd, &byte, 1)), EAGAIN);
    pollfd entry = {sockets.fd, POLLIN, 0};
    EXPECT_EQ(poll(&entry, 1, 4), 0);
    fd_set fds{};
    FD_SET(sockets.fd, &fds);
    EXPECT_EQ(select(sockets.fd + 1, &fds, nullptr, nullptr, &timeout), 0);
    EXPECT_FALSE(FD_ISSET(sockets.fd, &fds));
    EXPECT_EQ(timeout.tv_usec, 0);
    EXPECT_GE(Now() - start_time, 12ms);

    EXPECT_EQ(GetErrno(read(-1, &byte, 1)), EBADF);
    FD_SET(FD_SETSIZE - 1, &fds);
    EXPECT_EQ(GetErrno(pselect(FD_SETSIZE, &fds, nullptr, nullptr, nullptr, nullptr)), EBADF);
  });
}

WEFT_TEST(LibraryScopeTest, ConnectWaitsTimesOutAndIsCancelled) {
  for (const auto& [network, address, timeout_errno] :
       {std::tuple<std::string, std::string, int>{"tcp", "127.0.0.1:0", EINPROGRESS},
        {"unix", MakeUniqueUnixAddress(), EAGAIN}}) {
    Listener listener = ValueOrDie(Listen(network, address));
    const int listener_fd = listener.native_handle();
    ASSERT_EQ(listen(listener_fd, 0), 0);
    const LibraryScope scope(Context::Background());
    const auto [queued_conn, error_number] = ConnectTo(listener_fd);
    EXPECT_EQ(error_number, 0);
    ValueOrDie(WaitFd(listener_fd, POLLIN));  // The backlog is now full.
    EXPECT_EQ(ConnectTo(listener_fd, {.tv_sec = 0, .tv_usec = 4000}).second, timeout_errno);
    CancelWhileWaiting([&] { EXPECT_EQ(ConnectTo(listener_fd).second, ECONNABORTED); });
    EXPECT_EQ(ConnectTo(queued_conn.native_handle()).second,
              network == "tcp" ? ECONNREFUSED : EINVAL);
    if (network == "unix") {
      UnblockWhileWaiting([&] { EXPECT_EQ(ConnectTo(listener_fd).second, 0); },
                          [&] { EXPECT_OK(listener.Accept().status()); });
    }
  }
}

WEFT_TEST(LibraryScopeTest, AcceptWaitsAndIsCancelled) {
  const Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  const int fd = listener.native_handle();
  fcntl(fd, F_SETFL, 0);
  CancelWhileWaiting([&] { EXPECT_EQ(GetErrno(accept(fd, nullptr, nullptr)), ECANCELED); });
  UnblockWhileWaiting([&] { EXPECT_OK(Conn::Adopt(accept(fd, nullptr, nullptr)).status()); },
                      [&] { EXPECT_OK(Dial("tcp", listener.address()).status()); });
}

TEST(LibraryScopeTest, WorksOnPlainThreadWithoutRuntime) {
  BlockingPair sockets = BlockingPair::MakeSockets();
  const CancelScope cancel_scope(Context::Background());
  const std::jthread caller = StartThreadUntilBlocked([&] {
    const LibraryScope scope(cancel_scope.context(), {.allow_migration = true});
    char byte = 0;
    EXPECT_EQ(GetErrno(read(sockets.fd, &byte, 1)), ECONNABORTED);
  });
  cancel_scope.Cancel();
}

WEFT_TEST(LibraryScopeTest, SignalHandlerIsNotIntercepted) {
  static int handler_fd;
  static std::atomic<ssize_t> handler_result;
  const BlockingPair sockets = BlockingPair::MakeSockets();
  handler_fd = sockets.fd;
  handler_result = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { handler_result = write(handler_fd, "x", 1); };
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  sigaction(SIGUSR1, &action, nullptr);
  const CancelScope cancel_scope(Context::Background());
  cancel_scope.Cancel();
  const LibraryScope scope(cancel_scope.context());
  raise(SIGUSR1);
  EXPECT_EQ(handler_result, 1);
}

// Reads as optimized library code does, which looks up errno's address only once. Returns whether
// the goroutine changed threads. ASan would move `address_on_stack` off the stack.
[[gnu::noinline]] ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS bool ReadWithCachedErrno(int fd) {
  const pid_t thread_id = gettid();
  int* volatile address_on_stack = &errno;
#ifdef __x86_64__
  register int* address_in_register asm("r15") = address_on_stack;
#else
  register int* address_in_register asm("x27") = address_on_stack;
#endif
  char byte = 0;
  asm volatile("" : "+r"(address_in_register));
  const ssize_t size = read(fd, &byte, 1);
  asm volatile("" : "+r"(address_in_register));
  const std::array<const int*, 2> cached_addresses = {address_in_register, address_on_stack};
  for (const int* address : cached_addresses) EXPECT_EQ(address, &errno);
  EXPECT_EQ(size, 1);
  return gettid() != thread_id;
}

// Returns whether a read moved to another thread while the caller occupied the reader's own.
bool DoesReadMigrate(const LibraryOptions& options, std::mutex* held_mutex = nullptr) {
  BlockingPair sockets = BlockingPair::MakeSockets();
  bool has_migrated = false;
  const Chan<bool> scope_created;
  WaitGroup reader;
  reader.Go([&] {
    const LibraryScope scope(Context::Background(), options);
    std::unique_lock<std::mutex> lock;
    if (held_mutex != nullptr) lock = std::unique_lock(*held_mutex);
    scope_created.Send(true);
    has_migrated = ReadWithCachedErrno(sockets.fd);
  });
  scope_created.Recv();
  const ThreadPin pin;
  EXPECT_OK(sockets.peer.Write("x"));
  reader.Wait();
  return has_migrated;
}

TEST(LibraryScopeTest, MigratesOnlyIfAllowedAndRelocatesErrno) {
  weft::Run(MakeNonPreemptiveOptions(1), [] {
    std::mutex mutex;
    EXPECT_FALSE(DoesReadMigrate({}));
    EXPECT_FALSE(DoesReadMigrate({.allow_migration = true}, &mutex));
    RepeatUntil([] { return DoesReadMigrate({.allow_migration = true}); }, [] {});
  });
}

// With other goroutines runnable, these writes join a batch.
TEST(LibraryScopeTest, BatchedWritesHaveTheResultsOfDirectOnes) {
  constexpr int kWriterCount = 20;
  static std::atomic<int> sigpipe_count;
  sigpipe_count = 0;
  const auto previous_handler = std::signal(SIGPIPE, [](int /*signal*/) { ++sigpipe_count; });
  weft::Run({.procs = 1}, [] {
    BlockingPair connected = BlockingPair::MakeSockets();
    BlockingPair broken = BlockingPair::MakeSockets();
    BlockingPair pipe_pair = BlockingPair::MakePipe(/*end_index=*/1);
    EXPECT_OK(broken.peer.Close());
    RunInParallel(kWriterCount, [&](int /*index*/) {
      const LibraryScope scope(Context::Background(),
                               {.allow_migration = true, .batch_sends = true});
      EXPECT_EQ(write(connected.fd, "x", 1), 1);
      EXPECT_EQ(write(pipe_pair.fd, "x", 1), 1);
      EXPECT_EQ(GetErrno(send(broken.fd, "x", 1, MSG_NOSIGNAL)), EPIPE);
      EXPECT_EQ(GetErrno(write(broken.fd, "x", 1)), EPIPE);
    });
    for (Conn* peer : {&connected.peer, &pipe_pair.peer}) {
      EXPECT_EQ(ReadSome(*peer).value_or(""), std::string(kWriterCount, 'x'));
    }
  });
  std::signal(SIGPIPE, previous_handler);
  EXPECT_EQ(sigpipe_count, kWriterCount);
}

TEST(LibraryScopeTest, MigratingWaitsHoldNoThread) {
  constexpr int kReaderCount = 100;
  weft::Run({.procs = 2}, [] {
    BlockingPair sockets = BlockingPair::MakeSockets();
    WaitGroup readers;
    for (int index = 0; index < kReaderCount; ++index) {
      GoUntilParked(readers, [&] {
        const LibraryScope scope(Context::Background(), {.allow_migration = true});
        ReadWithCachedErrno(sockets.fd);
      });
    }
    EXPECT_LT(CountThreads(), kReaderCount / 4);
    EXPECT_OK(sockets.peer.Write(std::string(kReaderCount, 'x')));
  });
}

}  // namespace
}  // namespace weft::net
