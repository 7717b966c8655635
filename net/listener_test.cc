#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <string>
#include <vector>

#include "weft/net/internal/address.h"
#include "weft/net/test_support.h"

namespace weft::net {
namespace {

std::string GetPort(const std::string& address) { return address.substr(address.rfind(':') + 1); }

WEFT_TEST(ListenerTest, BothEndsReportMatchingAddresses) {
  auto [client, server] = MakeConnectedPair();
  EXPECT_TRUE(client.local_address().starts_with("127.0.0.1:"));
  EXPECT_EQ(client.local_address(), server.remote_address());
  EXPECT_EQ(client.remote_address(), server.local_address());
  if (HasIpv6()) {
    EXPECT_TRUE(MakeConnectedPair("tcp", "[::1]:0").second.remote_address().starts_with("[::1]:"));
  }
}

WEFT_TEST(ListenerTest, IgnoresCaseAndWhitespaceInAddresses) {
  const Listener listener = ValueOrDie(Listen(" TCP ", " localhost:0 "));
  const std::string port = GetPort(listener.address());
  EXPECT_EQ(listener.address(), "127.0.0.1:" + port);
  for (const char* host : {" 127.0.0.1 : ", "localhost:", "[127.0.0.1]:", ":"}) {
    EXPECT_OK(Dial("Tcp4\n", host + port + "\n").status());
  }
}

TEST(ListenerTest, ReportsWhyAnAddressIsInvalid) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"bogus", "127.0.0.1:0", "unknown network; use one of tcp,"},
      {"tcp", "", "no port"},
      {"tcp", "127.0.0.1", "no port"},
      {"tcp", "[::1]", "no port"},
      {"tcp", "127.0.0.1:", "port is empty"},
      {"tcp", "127.0.0.1:65536", "0 to 65535"},
      {"tcp", "127.0.0.1:-1", "0 to 65535"},
      {"tcp", "127.0.0.1:0x", "0 to 65535"},
      {"tcp", "::1:0", "[host]:port"},
      {"tcp", "[127.0.0.1:0", "neither a name nor"},
      {"tcp", "[::1::1]:0", "not a valid IP"},
      {"tcp", "127.0.0.256:0", "not a valid IP"},
      {"tcp", "127.1:0", "not a valid IP"},
      {"tcp", "http://127.0.0.1:0", "URL"},
      {"tcp6", "127.0.0.1:0", "other IP version"},
      {"tcp4", "[::1]:0", "other IP version"},
      {"unix", "", "path is empty"},
      {"unix", std::string(200, 'p'), "longer than 107 bytes"},
  };
  for (const auto& [network, address, cause] : cases) {
    for (const absl::Status& status :
         {Listen(network, address).status(), Dial(network, address).status()}) {
      EXPECT_TRUE(HasStatus(status, StatusCode::kInvalidArgument, cause));
      EXPECT_TRUE(HasStatus(status, StatusCode::kInvalidArgument,
                            absl::StrCat(network, " ", address, ":")));
    }
  }
  EXPECT_TRUE(
      HasStatus(Listen("udp", "127.0.0.1:0"), StatusCode::kInvalidArgument, "needs ListenPacket"));
  EXPECT_TRUE(
      HasStatus(ListenPacket("tcp", "127.0.0.1:0"), StatusCode::kInvalidArgument, "needs Listen"));
}

WEFT_TEST(ListenerTest, PortIsInUseUntilClose) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  const std::string address = listener.address();
  EXPECT_TRUE(
      HasStatus(Listen("tcp", address), StatusCode::kAlreadyExists, address + ": Address already"));
  WaitGroup acceptor;
  GoUntilParked(acceptor,
                [&] { EXPECT_TRUE(HasStatus(listener.Accept(), StatusCode::kCancelled)); });
  EXPECT_OK(listener.Close());
  EXPECT_OK(Listen("tcp", address).status());
}

WEFT_TEST(ListenerTest, AcceptHonorsDeadlineAndContext) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(listener.Accept(scope.context()), StatusCode::kDeadlineExceeded));
  listener.SetDeadline(Now() + 1ms);
  EXPECT_TRUE(HasStatus(listener.Accept(), StatusCode::kDeadlineExceeded, listener.address()));
}

WEFT_TEST(ListenerTest, RemovesItsPathWhenClosed) {
  const std::string path =
      MakeUniqueUnixAddress().substr(1);  // The path is in the working directory.
  Listener listener = ValueOrDie(Listen("unix", path));
  EXPECT_EQ(listener.address(), path);
  EXPECT_EQ(ValueOrDie(Dial("unix", path)).remote_address(), path);
  EXPECT_OK(listener.Close());
  EXPECT_TRUE(HasStatus(Dial("unix", path), StatusCode::kNotFound, path));
}

WEFT_TEST(ListenerTest, AdoptsOnlyListeningSocket) {
  const Listener original = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  Listener adopted = ValueOrDie(Listener::Adopt(dup(original.native_handle())));
  const Conn client = ValueOrDie(Dial("tcp", adopted.address()));
  EXPECT_EQ(ValueOrDie(adopted.Accept()).remote_address(), client.local_address());
  EXPECT_TRUE(HasStatus(Listener::Adopt(client.native_handle()), StatusCode::kInvalidArgument,
                        "listening"));
}

WEFT_TEST(ListenerTest, AcceptBacksOffWhileDescriptorsAreExhausted) {
  Listener listener = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  Conn client = ValueOrDie(Dial("tcp", listener.address()));
  {
    const ScopedDescriptorLimit descriptor_limit(3);
    EXPECT_TRUE(HasStatus(Dial("tcp", listener.address()), StatusCode::kResourceExhausted,
                          listener.address() + ": Too many open files"));
    const Time start = Now();
    for (int i = 0; i < 4; ++i) {
      EXPECT_TRUE(HasStatus(listener.Accept(), StatusCode::kResourceExhausted, listener.address()));
    }
    EXPECT_GE(Now() - start, 35ms);
  }
  EXPECT_OK(ValueOrDie(listener.Accept()).Write("served"));
  EXPECT_EQ(ReadToEnd(client), "served");

  const ScopedDescriptorLimit descriptor_limit(3);
  listener.SetDeadline(Now() + 1ms);
  EXPECT_TRUE(HasStatus(listener.Accept(), StatusCode::kDeadlineExceeded))
      << "no connection is queued";
}

WEFT_TEST(ListenOptionsTest, ReusePortSharesAddress) {
  const Listener first = ValueOrDie(Listen("tcp", "127.0.0.1:0", {.reuse_port = true}));
  EXPECT_TRUE(HasStatus(Listen("tcp", first.address()), StatusCode::kAlreadyExists));
  EXPECT_OK(Listen("tcp", first.address(), {.reuse_port = true}).status());
  const PacketConn socket = ValueOrDie(ListenPacket("udp", "127.0.0.1:0", {.reuse_port = true}));
  EXPECT_OK(ListenPacket("udp", socket.local_address(), {.reuse_port = true}).status());
  EXPECT_TRUE(HasStatus(Listen("unix", MakeUniqueUnixAddress(), {.reuse_port = true}),
                        StatusCode::kInvalidArgument, "reuse_port"));
}

WEFT_TEST(ListenOptionsTest, BacklogLimitsQueuedConnections) {
  const Listener listener = ValueOrDie(Listen("unix", MakeUniqueUnixAddress(), {.backlog = 1}));
  // The kernel queues one more connection than the backlog.
  for (int index = 0; index < 2; ++index) EXPECT_OK(Dial("unix", listener.address()).status());
  const CancelScope timeout(Context::Background(), 5ms);
  EXPECT_TRUE(HasStatus(Dial(timeout.context(), "unix", listener.address()),
                        StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(HasStatus(Listen("tcp", "127.0.0.1:0", {.backlog = -1}), StatusCode::kInvalidArgument,
                        "`backlog` is -1"));
}

WEFT_TEST(ListenOptionsTest, ErrorOfConfigureSocketClosesUnboundSocket) {
  int configured_fd = -1;
  const auto configure = [&](int fd) {
    configured_fd = fd;
    EXPECT_EQ(internal::GetLocalAddress(fd).ToString(), "0.0.0.0:0");
    return absl::AbortedError("rejected");
  };
  EXPECT_TRUE(HasStatus(Listen("tcp", "127.0.0.1:0", {.configure_socket = configure}),
                        StatusCode::kAborted, "listen tcp 127.0.0.1:0: rejected"));
  EXPECT_EQ(internal::GetLocalAddress(configured_fd).size, 0);
}

WEFT_TEST(DialTest, ConnectionRefusedErrorContainsAddress) {
  // The client's port belongs to this test, and has no listener.
  const std::pair<Conn, Conn> ends = MakeConnectedPair();
  const std::string address = ends.first.local_address();
  EXPECT_TRUE(HasStatus(Dial("tcp", address), StatusCode::kUnavailable,
                        "dial tcp " + address + ": Connection refused"));
}

WEFT_TEST(DialTest, TimesOutOnFullBacklogWithoutLeak) {
  for (const auto& [network, address] : {std::pair<std::string, std::string>{"tcp", "127.0.0.1:0"},
                                         {"unix", MakeUniqueUnixAddress()}}) {
    const Listener listener = ValueOrDie(Listen(network, address));
    ASSERT_EQ(listen(listener.native_handle(), 0), 0);
    const Conn queued_conn = ValueOrDie(Dial(network, listener.address()));
    const CancelScope scope(Context::Background(), 10ms);
    const int next_fd = dup(0);
    close(next_fd);
    EXPECT_TRUE(HasStatus(Dial(scope.context(), network, listener.address()),
                          StatusCode::kDeadlineExceeded, listener.address()));
    // Sysmon may be using the descriptor for a file in /proc.
    struct stat status{};
    EXPECT_TRUE(fstat(next_fd, &status) != 0 || !S_ISSOCK(status.st_mode));
  }
}

WEFT_TEST(DialTest, WaitsForSpaceInUnixBacklog) {
  Listener listener = ValueOrDie(Listen("unix", MakeUniqueUnixAddress()));
  ASSERT_EQ(listen(listener.native_handle(), 0), 0);
  const Conn queued_conn = ValueOrDie(Dial("unix", listener.address()));
  WaitGroup dialer;
  GoUntilParked(dialer, [&] { EXPECT_OK(Dial("unix", listener.address()).status()); });
  EXPECT_OK(listener.Accept().status());
}

WEFT_TEST(PacketConnTest, PreservesMessageBoundariesAndRepliesToSender) {
  std::vector<std::array<std::string, 3>> cases = {
      {"udp", "127.0.0.1:0", "127.0.0.1:0"},
      {"unixgram", MakeUniqueUnixAddress(), MakeUniqueUnixAddress()}};
  if (HasIpv6()) cases.push_back({"udp6", "[::1]:0", "[::1]:0"});
  for (const auto& [network, server_address, client_address] : cases) {
    PacketConn server = ValueOrDie(ListenPacket(network, server_address));
    PacketConn client = ValueOrDie(ListenPacket(network, client_address));
    WaitGroup echo;
    GoUntilParked(echo, [&] {
      std::array<char, 4> buffer{};
      for (const bool truncated : {false, false, true}) {
        const Packet packet = ValueOrDie(server.ReadFrom(buffer));
        EXPECT_EQ(packet.truncated, truncated);
        EXPECT_EQ(packet.from.ToString(), client.local_address());
        EXPECT_TRUE(packet.from == ValueOrDie(server.Resolve(client.local_address())));
        EXPECT_OK(server.WriteTo({buffer.data(), packet.size}, packet.from));
      }
    });
    for (const char* message : {"ab", "", "too long"}) {
      EXPECT_OK(client.WriteTo(message, server.local_address()));
    }
    std::string buffer(16, '\0');
    for (const char* message : {"ab", "", "too "}) {
      EXPECT_EQ(buffer.substr(0, ValueOrDie(client.ReadFrom(buffer)).size), message);
    }
  }
}

WEFT_TEST(PacketConnTest, ExchangesDatagramsWithDialedConn) {
  PacketConn server = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  Conn client = ValueOrDie(Dial("udp", server.local_address()));
  EXPECT_OK(client.WriteV({"pi", "ng"}));
  std::array<char, 8> buffer{};
  const Packet packet = ValueOrDie(server.ReadFrom(buffer));
  EXPECT_EQ(packet.size, 4U);
  for (const char* message : {"one", "two"}) EXPECT_OK(server.WriteTo(message, packet.from));
  for (const char* message : {"one", "two"}) EXPECT_EQ(ValueOrDie(ReadSome(client)), message);
  EXPECT_TRUE(HasStatus(server.WriteTo(std::string(70'000, 'x'), packet.from), StatusCode::kUnknown,
                        "Message too long"));
}

WEFT_TEST(PacketConnTest, DialedConnReportsTruncatedMessage) {
  PacketConn server = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  Conn client = ValueOrDie(Dial("udp", server.local_address()));
  for (const char* message : {"three", "four"}) {
    EXPECT_OK(server.WriteTo(message, client.local_address()));
  }
  std::array<char, 4> buffer{};
  EXPECT_TRUE(
      HasStatus(client.Read(buffer), StatusCode::kResourceExhausted, "longer than the buffer"));
  EXPECT_EQ(std::string_view(buffer.data(), buffer.size()), "thre");
  EXPECT_EQ(ValueOrDie(client.Read(buffer)), 4U);
}

WEFT_TEST(PacketConnTest, ReadFromHonorsDeadlineContextAndClose) {
  PacketConn conn = ValueOrDie(ListenPacket("udp", "127.0.0.1:0"));
  std::array<char, 8> buffer{};
  conn.SetReadDeadline(Now() + 1ms);
  EXPECT_TRUE(HasStatus(conn.ReadFrom(buffer), StatusCode::kDeadlineExceeded));
  conn.SetReadDeadline(kNoDeadline);
  const CancelScope scope(Context::Background(), 1ms);
  EXPECT_TRUE(HasStatus(conn.ReadFrom(scope.context(), buffer), StatusCode::kDeadlineExceeded));
  WaitGroup reader;
  GoUntilParked(reader,
                [&] { EXPECT_TRUE(HasStatus(conn.ReadFrom(buffer), StatusCode::kCancelled)); });
  EXPECT_OK(conn.Close());
}

WEFT_TEST(ListenerTest, AdoptedListenerSetsDefaultOptions) {
  Listener original = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  EXPECT_OK(original.SetOption(IPPROTO_TCP, TCP_NODELAY, 0));
  Listener adopted = ValueOrDie(Listener::Adopt(dup(original.native_handle())));
  const Conn client = ValueOrDie(Dial("tcp", adopted.address()));
  EXPECT_EQ(ValueOrDie(ValueOrDie(adopted.Accept()).GetOption(IPPROTO_TCP, TCP_NODELAY)), 1);
}

WEFT_TEST(PacketConnTest, DialAndListenPacketResolveNameIdentically) {
  PacketConn server = ValueOrDie(ListenPacket("udp", "localhost:0"));
  const Conn client = ValueOrDie(Dial("udp", "localhost:" + GetPort(server.local_address())));
  EXPECT_EQ(client.remote_address(), server.local_address());
}

}  // namespace
}  // namespace weft::net
