#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "weft/net/test_support.h"

namespace weft::net {
namespace {

WEFT_TEST(ConnTest, TransfersLargeDataInBothDirectionsAtOnce) {
  const std::string sent = MakeTestData(kLargeTransferSize);
  ForEachStreamType([&](Conn& local, Conn& peer) {
    WaitGroup group;
    for (Conn* conn : {&local, &peer}) {
      group.Go([&, conn] {
        std::size_t bytes_written = 0;
        EXPECT_OK(conn->Write(sent, &bytes_written));
        EXPECT_EQ(bytes_written, sent.size());
        EXPECT_OK(conn->CloseWrite());
      });
      group.Go([&, conn] { EXPECT_TRUE(ReadToEnd(*conn) == sent); });
    }
  });
}

WEFT_TEST(ConnTest, ManyConnectionsEchoConcurrently) {
  WaitGroup group;
  for (int id = 0; id < 40; ++id) {
    auto [client, server] = MakeConnectedPair();
    group.Go([server = std::move(server)]() mutable {
      for (std::string received; !(received = ValueOrDie(ReadSome(server))).empty();) {
        EXPECT_OK(server.Write(received));
      }
    });
    group.Go({.private_stack = id % 4 == 0}, [id, client = std::move(client)]() mutable {
      for (int i = 0; i < 50; ++i) {
        const std::string sent = absl::StrCat(id, ":", i);
        ASSERT_OK(client.Write(sent));
        ASSERT_EQ(ValueOrDie(ReadSome(client)), sent);
      }
    });
  }
}

WEFT_TEST(ConnTest, PeerCanWriteAfterCloseWrite) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    EXPECT_OK(local.Write("question"));
    EXPECT_OK(local.CloseWrite());
    EXPECT_TRUE(HasStatus(local.Write("more"), StatusCode::kFailedPrecondition, "Broken pipe"));
    EXPECT_EQ(ReadToEnd(peer), "question");
    EXPECT_OK(peer.Write("answer"));
    EXPECT_OK(peer.Close());
    EXPECT_EQ(ReadToEnd(local), "answer");
    EXPECT_EQ(ValueOrDie(ReadSome(local)), "");
  });
}

WEFT_TEST(ConnTest, CloseReadUnblocksRead) {
  ForEachStreamType([](Conn& local, Conn& /*peer*/) {
    WaitGroup reader;
    GoUntilParked(reader, [&] { EXPECT_EQ(ValueOrDie(ReadSome(local)), ""); });
    EXPECT_OK(local.CloseRead());
  });
}

// The data and the end of the stream arrive as one event, so a short read must not make the next
// read wait for another.
WEFT_TEST(ConnTest, ReadsEofThatArrivesWithLastData) {
  for (int i = 0; i < 20; ++i) {
    auto [local, peer] = MakeConnectedPair();
    WaitGroup reader;
    GoUntilParked(reader, [&conn = local] { EXPECT_EQ(ReadToEnd(conn), "last"); });
    EXPECT_OK(peer.Write("last"));
    EXPECT_OK(peer.Close());
  }
}

WEFT_TEST(ConnTest, ReadsPastUrgentData) {
  auto [local, peer] = MakeConnectedPair();
  WaitGroup reader;
  GoUntilParked(reader, [&conn = local] {
    std::string received(4, '\0');
    EXPECT_OK(conn.ReadFull(received));
    EXPECT_EQ(received, "abcd");
  });
  EXPECT_EQ(send(peer.native_handle(), "ab!", 3, MSG_OOB), 3);
  EXPECT_OK(peer.Write("cd"));
}

WEFT_TEST(ConnTest, ReadFullReportsBytesReadAtEof) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    EXPECT_OK(peer.Write("abc"));
    EXPECT_OK(peer.Close());
    std::string buffer(5, '.');
    std::size_t bytes_read = 0;
    EXPECT_TRUE(
        HasStatus(local.ReadFull(buffer, &bytes_read), StatusCode::kOutOfRange, "end of stream"));
    EXPECT_EQ(bytes_read, 3U);
    EXPECT_EQ(buffer, "abc..");
  });
}

WEFT_TEST(ConnTest, EmptyTransfersDoNotWait) {
  ForEachStreamType([](Conn& local, Conn& /*peer*/) {
    EXPECT_EQ(ValueOrDie(local.Read({})), 0U);
    EXPECT_OK(local.ReadFull({}));
    EXPECT_OK(local.Write(""));
    EXPECT_OK(local.WriteV({}));
  });
}

WEFT_TEST(ConnTest, WriteVAcceptsMoreThanIovMaxParts) {
  const std::string sent = MakeTestData(kLargeTransferSize);
  std::vector<std::string_view> parts;
  for (std::size_t offset = 0; offset < sent.size(); offset += parts.back().size()) {
    parts.push_back(std::string_view(sent).substr(offset, parts.size() % 5 * 211));
  }
  ForEachStreamType([&](Conn& local, Conn& peer) {
    WaitGroup reader;
    reader.Go([&] { EXPECT_TRUE(ReadToEnd(peer) == "<>" + sent); });
    EXPECT_OK(local.WriteV({"<", ">"}));
    EXPECT_OK(local.WriteV(parts));
    EXPECT_OK(local.Close());
  });
}

WEFT_TEST(ConnTest, WritesNeverInterleave) {
  constexpr std::size_t kSize = 500'000;
  ForEachStreamType([&](Conn& local, Conn& peer) {
    WaitGroup reader;
    reader.Go([&] {
      std::set<char> letters;
      for (std::string received(kSize, '\0'); letters.size() < 6;) {
        ASSERT_OK(peer.ReadFull(received));
        EXPECT_TRUE(received == std::string(kSize, received[0]));
        letters.insert(received[0]);
      }
    });
    std::atomic<char> next_letter = 'a';
    RunOnGoroutinesAndThreads(4, 2,
                              [&] { EXPECT_OK(local.Write(std::string(kSize, next_letter++))); });
  });
}

WEFT_TEST(ConnTest, ConcurrentReadersEachReceiveData) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    std::string received(8, '\0');
    WaitGroup readers;
    for (char& byte : received) {
      GoUntilParked(readers, [&] { EXPECT_OK(local.ReadFull({&byte, 1})); });
    }
    EXPECT_OK(peer.Write("abcdefgh"));
    readers.Wait();
    std::ranges::sort(received);
    EXPECT_EQ(received, "abcdefgh");
  });
}

WEFT_TEST(ConnTest, CloseUnblocksEveryCall) {
  const std::string large_data(kLargeTransferSize, 'x');
  ForEachStreamType([&](Conn& local, Conn& /*peer*/) {
    WaitGroup group;
    for (int i = 0; i < 3; ++i) {
      GoUntilParked(group, [&] {
        EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kCancelled, "closed"));
      });
      GoUntilParked(
          group, [&] { EXPECT_TRUE(HasStatus(local.Write(large_data), StatusCode::kCancelled)); });
    }
    EXPECT_OK(local.Close());
    EXPECT_EQ(local.native_handle(), -1);
    EXPECT_TRUE(HasStatus(local.Close(), StatusCode::kCancelled));
    EXPECT_TRUE(HasStatus(local.Write("x"), StatusCode::kCancelled));
    EXPECT_TRUE(HasStatus(local.CloseWrite(), StatusCode::kCancelled));
    EXPECT_TRUE(HasStatus(local.SetNoDelay(true), StatusCode::kCancelled));
  });
}

WEFT_TEST(ConnTest, ReadIsNotAffectedByDescriptorReuse) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  int reuse_count = 0;
  for (int i = 0; i < 200; ++i) {
    Conn old_conn = ValueOrDie(Dial("tcp", listener.address()));
    const Conn old_peer = ValueOrDie(listener.Accept());
    const int old_fd = old_conn.native_handle();
    WaitGroup reader;
    reader.Go([&] { EXPECT_TRUE(HasStatus(ReadSome(old_conn), StatusCode::kCancelled)); });
    if (i % 2 == 0) Yield();
    EXPECT_OK(old_conn.Close());
    Conn new_conn = ValueOrDie(Dial("tcp", listener.address()));
    reuse_count += new_conn.native_handle() == old_fd ? 1 : 0;
    EXPECT_OK(ValueOrDie(listener.Accept()).Write("new"));
    EXPECT_EQ(ReadToEnd(new_conn), "new");
  }
  EXPECT_GT(reuse_count, 0);
}

WEFT_TEST(ConnTest, WriteToClosedPeerFailsWithoutSigpipe) {
  ForEachStreamType([](Conn& local, Conn& peer) {
    EXPECT_OK(peer.Close());
    EXPECT_FALSE(local.Write(std::string(kLargeTransferSize, 'x')).ok());
    EXPECT_TRUE(
        HasStatus(local.WriteV({"a", "b"}), StatusCode::kFailedPrecondition, "Broken pipe"));
  });
}

WEFT_TEST(ConnTest, ResetErrorContainsBothAddresses) {
  auto [local, peer] = MakeConnectedPair();
  const std::string expected = absl::StrCat("read tcp ", peer.remote_address(), "->",
                                            peer.local_address(), ": Connection reset");
  EXPECT_OK(peer.SetLinger(0s));
  EXPECT_OK(peer.Close());
  EXPECT_TRUE(HasStatus(ReadSome(local), StatusCode::kUnavailable, expected));
}

WEFT_TEST(ConnTest, GetsAndSetsSocketOptions) {
  auto [client, server] = MakeConnectedPair();
  for (Conn* conn : {&client, &server}) {
    EXPECT_EQ(ValueOrDie(conn->GetOption(IPPROTO_TCP, TCP_NODELAY)), 1);
    EXPECT_EQ(ValueOrDie(conn->GetOption(SOL_SOCKET, SO_KEEPALIVE)), 1);
    EXPECT_EQ(ValueOrDie(conn->GetOption(IPPROTO_TCP, TCP_KEEPIDLE)), 15);
  }
  EXPECT_OK(client.SetNoDelay(false));
  EXPECT_EQ(ValueOrDie(client.GetOption(IPPROTO_TCP, TCP_NODELAY)), 0);
  EXPECT_OK(client.SetKeepAlive(1500ms));
  EXPECT_EQ(ValueOrDie(client.GetOption(IPPROTO_TCP, TCP_KEEPIDLE)), 2);
  EXPECT_OK(client.SetKeepAlive(0s));
  EXPECT_EQ(ValueOrDie(client.GetOption(SOL_SOCKET, SO_KEEPALIVE)), 0);
  EXPECT_TRUE(HasStatus(Pipe().first.SetNoDelay(true), StatusCode::kInvalidArgument, "non-socket"));
}

WEFT_TEST(ConnTest, MoveAssignmentClosesOldConnection) {
  auto [local, peer] = MakeConnectedPair();
  local = std::move(Pipe().first);
  EXPECT_EQ(ReadToEnd(peer), "");
}

TEST(ConnDeathTest, UseAfterMoveIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::pair<Conn, Conn> ends = Pipe();
  const Conn moved_to = std::move(ends.first);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_EXIT(ends.first.Write("x").IgnoreError(), testing::ExitedWithCode(2), "moved from");
}

TEST(ReaderDeathTest, MoveTransfersBufferedData) {
  auto [local, peer] = Pipe();
  EXPECT_OK(peer.Write("a\nb\n"));
  Reader first(local);
  EXPECT_EQ(ValueOrDie(first.ReadLine()), "a");
  Reader second = std::move(first);
  EXPECT_EQ(ValueOrDie(second.ReadLine()), "b");
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_EXIT(first.ReadLine().IgnoreError(), testing::ExitedWithCode(2), "had been moved from");
}

WEFT_TEST(ReaderTest, SplitsLinesForAnyChunkSize) {
  const std::string long_line(10'000, 'x');
  const std::string text = "one\r\n\ntwo\rtwo\n" + long_line + "\r\nlast";
  for (const std::size_t chunk_size : {1, 7, 100'000}) {
    auto [local, peer] = Pipe();
    WaitGroup writer;
    writer.Go([&, &conn = peer] {
      for (std::size_t offset = 0; offset < text.size(); offset += chunk_size) {
        EXPECT_OK(conn.Write(text.substr(offset, chunk_size)));
        Yield();
      }
      EXPECT_OK(conn.Close());
    });
    Reader reader(local, long_line.size());
    for (const std::string& line :
         std::vector<std::string>{"one", "", "two\rtwo", long_line, "last"}) {
      EXPECT_EQ(ValueOrDie(reader.ReadLine()), line);
    }
    EXPECT_TRUE(HasStatus(reader.ReadLine(), StatusCode::kOutOfRange));
  }
}

WEFT_TEST(ReaderTest, RejectsLongLineBeforeItsTerminator) {
  auto [local, peer] = Pipe();
  Reader reader(local, 4);
  EXPECT_OK(peer.Write("1234\n123456"));
  EXPECT_EQ(ValueOrDie(reader.ReadLine()), "1234");
  EXPECT_TRUE(HasStatus(reader.ReadLine(), StatusCode::kResourceExhausted, "longer than 4 bytes"));
  EXPECT_EQ(reader.buffered(), "123456");
}

WEFT_TEST(ReaderTest, KeepsPartialLineAfterDeadline) {
  auto [local, peer] = MakeConnectedPair();
  Reader reader(local);
  EXPECT_OK(peer.Write("hal"));
  local.SetReadDeadline(Now() + 5ms);
  EXPECT_TRUE(HasStatus(reader.ReadLine(), StatusCode::kDeadlineExceeded));
  local.SetReadDeadline(kNoDeadline);
  EXPECT_OK(peer.Write("f\n"));
  EXPECT_EQ(ValueOrDie(reader.ReadLine()), "half");
}

WEFT_TEST(ReaderTest, MixesDelimitedAndFixedSizeReads) {
  auto [local, peer] = Pipe();
  const std::string body = MakeTestData(20'000);
  EXPECT_OK(peer.WriteV({"key=", body, "ab", "rest"}));
  EXPECT_OK(peer.Close());
  Reader reader(local);
  EXPECT_EQ(ValueOrDie(reader.ReadUntil('=')), "key");
  std::string received(body.size(), '\0');
  EXPECT_OK(reader.ReadFull(received));
  EXPECT_EQ(received, body);
  std::array<char, 2> small_buffer{};
  EXPECT_EQ(ValueOrDie(reader.Read(small_buffer)), 2U);
  EXPECT_TRUE(HasStatus(reader.ReadUntil('\n'), StatusCode::kOutOfRange));
  EXPECT_EQ(reader.buffered(), "rest");
  std::size_t bytes_read = 0;
  EXPECT_TRUE(HasStatus(reader.ReadFull(std::span(received).first(9), &bytes_read),
                        StatusCode::kOutOfRange));
  EXPECT_EQ(bytes_read, 4U);
  EXPECT_EQ(ValueOrDie(reader.Read(small_buffer)), 0U);
}

WEFT_TEST(ConnTest, CanBeDestroyedBeforeCanceledCallReturns) {
  std::pair<Conn, Conn> ends = MakeConnectedPair();
  auto local = std::make_unique<Conn>(std::move(ends.first));
  const CancelScope scope(Context::Background());
  WaitGroup readers;
  for (const Context& context : {Context::Background(), scope.context()}) {
    GoUntilParked(readers, [&conn = *local, context] {
      EXPECT_TRUE(HasStatus(ReadSome(conn, context), StatusCode::kCancelled));
    });
  }
  scope.Cancel();
  local.reset();
}

WEFT_TEST(ConnTest, CloseWriteUnblocksWrite) {
  const std::string large_data = MakeTestData(kLargeTransferSize);
  ForEachStreamType([&](Conn& local, Conn& /*peer*/) {
    WaitGroup writer;
    GoUntilParked(writer, [&] {
      EXPECT_TRUE(HasStatus(local.Write(large_data), StatusCode::kFailedPrecondition));
    });
    EXPECT_OK(local.CloseWrite());
  });
}

WEFT_TEST(ConnTest, CloseReadUnblocksDatagramRead) {
  const PacketConn server = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  Conn client = ValueOrDie(Dial("udp", server.local_address()));
  WaitGroup reader;
  GoUntilParked(reader, [&] { EXPECT_EQ(ValueOrDie(ReadSome(client)), ""); });
  EXPECT_OK(client.CloseRead());
}

WEFT_TEST(PipeTest, DeliversEverySuccessfulWriteThatRacesWithCloseWrite) {
  for (int round = 0; round < 200; ++round) {
    std::pair<Conn, Conn> ends = Pipe();
    std::size_t bytes_written = 0;
    WaitGroup group;
    group.Go([&] {
      while (bytes_written < 500 && ends.first.Write("x").ok()) ++bytes_written;
    });
    group.Go([&] { EXPECT_OK(ends.first.CloseWrite()); });
    const std::size_t bytes_read = ReadToEnd(ends.second).size();
    group.Wait();
    ASSERT_EQ(bytes_read, bytes_written);
  }
}

}  // namespace
}  // namespace weft::net
