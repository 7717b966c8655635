#include <string>
#include <utility>

#include "weft/examples/servers/kv.h"
#include "weft/examples/servers/proxy.h"
#include "weft/net/test_support.h"

namespace examples {
namespace {

using namespace weft::net;  // NOLINT(google-build-using-namespace): it includes the test helpers

class TestServer {
 public:
  explicit TestServer(Handler handler, ServerOptions options = {}) {
    serve_group_.Go([this, options, handler = std::move(handler)] {
      Serve(stop_.context(), listener_, options, handler);
    });
  }
  ~TestServer() { Stop(); }

  Conn Connect() const { return ValueOrDie(Dial("tcp", address())); }
  std::string address() const { return listener_.address(); }
  void Stop() { stop_.Cancel(); }
  void Wait() { serve_group_.Wait(); }

 private:
  Listener listener_ = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  weft::CancelScope stop_{weft::Context::Background()};
  weft::WaitGroup serve_group_;
};

// Sends `request` on a new connection, shuts down the write side, and returns the whole response.
std::string SendRequest(const TestServer& server, std::string_view request) {
  Conn conn = server.Connect();
  EXPECT_OK(conn.Write(request));
  EXPECT_OK(conn.CloseWrite());
  return ReadToEnd(conn);
}

void ExpectReply(Conn& conn, std::string_view request, std::string_view expected) {
  EXPECT_OK(conn.Write(request));
  std::string reply(expected.size(), '\0');
  EXPECT_OK(conn.ReadFull(reply));
  EXPECT_EQ(reply, expected);
}

struct KvTestServer {
  KvServer state;
  TestServer server{[this](Conn& conn, const Shutdown& shutdown) { state.Serve(conn, shutdown); }};
};

WEFT_TEST(KvTest, RunsPipelinedCommands) {
  const KvTestServer kv;
  EXPECT_EQ(SendRequest(kv.server,
                        "PING\r\n\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\n  get   k\n"
                        "INCR n\r\nincr n\r\nINCR k\r\nDEL k n none\r\nGET k\r\nGET\r\n"
                        "*1\r\n$4\r\nx\r\ny\r\nQUIT\r\nPING\r\n"),
            "+PONG\r\n+OK\r\n$4\r\na\r\nb\r\n"
            ":1\r\n:2\r\n-ERR value is not an integer or out of range\r\n:2\r\n$-1\r\n"
            "-ERR wrong number of arguments for 'get'\r\n-ERR unknown command 'x  y'\r\n+OK\r\n");
}

WEFT_TEST(KvTest, PartialRequestNeitherDelaysRepliesNorRuns) {
  const KvTestServer kv;
  Conn conn = kv.server.Connect();
  ExpectReply(conn, "PING\r\n*2\r\n$4\r\nEC", "+PONG\r\n");
  ExpectReply(conn, "HO\r\n$1\r\nx\r\n", "$1\r\nx\r\n");
  EXPECT_EQ(SendRequest(kv.server, "SET k cut"), "");
  ExpectReply(conn, "GET k\r\n", "$-1\r\n");
}

WEFT_TEST(KvTest, ConcurrentIncrementsAreAtomic) {
  const KvTestServer kv;
  std::string increments;
  for (int i = 0; i < 200; ++i) increments += "INCR n\r\n";
  weft::RunOnGoroutinesAndThreads(10, 0, [&] { SendRequest(kv.server, increments); });
  EXPECT_EQ(SendRequest(kv.server, "GET n\r\n"), "$4\r\n2000\r\n");
}

WEFT_TEST(KvTest, RejectsInvalidRequestBeforeItIsComplete) {
  const KvTestServer kv;
  for (const std::string& request :
       {std::string("*1\r\n$99999999999\r\n"), std::string("*99999999\r\n"), std::string("*-x\r\n"),
        std::string("*1\r\n$1\r\nabc"), std::string(70'000, 'x')}) {
    Conn conn = kv.server.Connect();
    EXPECT_OK(conn.Write(request));
    EXPECT_TRUE(ReadToEnd(conn).starts_with("-ERR Protocol error: "));
  }
}

constexpr std::string_view kSubscribed = "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n";

WEFT_TEST(KvTest, PublishesToSubscribers) {
  const KvTestServer kv;
  Conn subscriber = kv.server.Connect();
  ExpectReply(subscriber, "SUBSCRIBE c\r\n", kSubscribed);
  EXPECT_EQ(SendRequest(kv.server, "PUBLISH c hi\r\nPUBLISH d hi\r\n"), ":1\r\n:0\r\n");
  ExpectReply(subscriber, "", "*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$2\r\nhi\r\n");
  ExpectReply(subscriber, "GET k\r\n", "-ERR 'get' cannot be used while subscribed\r\n");
  ExpectReply(subscriber, "UNSUBSCRIBE\r\nGET k\r\n",
              "*3\r\n$11\r\nunsubscribe\r\n$1\r\nc\r\n:0\r\n$-1\r\n");
  EXPECT_EQ(SendRequest(kv.server, "PUBLISH c hi\r\n"), ":0\r\n");
}

TEST(KvTest, DisconnectsSubscriberThatDoesNotRead) {
  weft::Run({.procs = 2}, [] {
    const KvTestServer kv;
    Conn stalled_subscriber = kv.server.Connect();
    ExpectReply(stalled_subscriber, "SUBSCRIBE c\r\n", kSubscribed);
    const std::string publish =
        "*3\r\n$7\r\nPUBLISH\r\n$1\r\nc\r\n$1000000\r\n" + std::string(1'000'000, 'x') + "\r\n";
    int publish_count = 0;
    while (publish_count < 1000 && SendRequest(kv.server, publish) == ":1\r\n") ++publish_count;
    EXPECT_LT(publish_count, 1000);
  });
}

Handler MakeProxyHandler(ProxyOptions options) {
  return [options = std::move(options)](Conn& conn, const Shutdown& shutdown) {
    ServeProxy(options, conn, shutdown);
  };
}

void ServeEcho(Conn& conn, const Shutdown& /*shutdown*/) {
  for (std::string received;
       !(received = ReadSome(conn).value_or("")).empty() && conn.Write(received).ok();) {
  }
}

WEFT_TEST(ProxyTest, ForwardsLargeDataAndHalfClose) {
  const TestServer backend(
      [](Conn& conn, const Shutdown&) { EXPECT_OK(conn.Write(ReadToEnd(conn))); });
  const TestServer proxy(MakeProxyHandler({.backend = backend.address()}));
  const std::string sent = MakeTestData(kLargeTransferSize);
  EXPECT_TRUE(SendRequest(proxy, sent) == sent);
}

WEFT_TEST(ProxyTest, ResetsIdleConnection) {
  const TestServer backend(ServeEcho);
  const TestServer proxy(MakeProxyHandler({.backend = backend.address(), .idle_timeout = 10ms}));
  Conn conn = proxy.Connect();
  EXPECT_TRUE(HasStatus(ReadSome(conn), StatusCode::kUnavailable, "reset"));
}

WEFT_TEST(ProxyTest, ClientBeyondConnectionLimitWaits) {
  const TestServer backend(ServeEcho);
  const TestServer proxy(MakeProxyHandler({.backend = backend.address()}), {.max_connections = 1});
  Conn first = proxy.Connect();
  ExpectReply(first, "1", "1");
  Conn second = proxy.Connect();
  EXPECT_OK(second.Write("2"));
  const weft::CancelScope short_timeout(weft::Context::Background(), 10ms);
  EXPECT_TRUE(HasStatus(ReadSome(second, short_timeout.context()), StatusCode::kDeadlineExceeded));
  EXPECT_OK(first.Close());
  ExpectReply(second, "", "2");
}

WEFT_TEST(ProxyTest, ClosesClientIfBackendRefusesConnection) {
  const std::pair<Conn, Conn> ends = MakeConnectedPair();  // The client's port has no listener.
  const TestServer proxy(MakeProxyHandler({.backend = ends.first.local_address()}));
  Conn conn = proxy.Connect();
  EXPECT_EQ(ReadToEnd(conn), "");
}

}  // namespace
}  // namespace examples
