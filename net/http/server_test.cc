// Tests of timeouts, cancellation and shutdown, over TCP.

#include "weft/net/http/server.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "weft/net/http/test_support.h"

namespace weft::net::http {
namespace {

constexpr ContextKey<int> kServerValue;

class TestServer {
 public:
  explicit TestServer(Handler handler, ServerOptions options = {})
      : handler_(std::move(handler)), options_(std::move(options)) {
    if (options_.on_error == nullptr) {
      options_.on_error = [](const absl::Status& error) { ADD_FAILURE() << error; };
    }
    group_.Go([this] { status_ = Serve(stop_.context(), listener_, handler_, options_); });
  }
  ~TestServer() { Stop(); }

  // Returns a new connection on which `bytes` have been sent.
  Conn Connect(std::string_view bytes = "") const {
    Conn conn = ValueOrDie(Dial("tcp", listener_.address()));
    EXPECT_OK(conn.Write(bytes));
    return conn;
  }
  Listener& listener() { return listener_; }
  void Stop() { stop_.Cancel(); }
  absl::Status Wait() {
    group_.Wait();
    return status_;
  }

 private:
  Handler handler_;
  ServerOptions options_;
  Listener listener_ = ValueOrDie(Listen("tcp", "127.0.0.1:0"));
  CancelScope stop_{Context::Background().WithValue(kServerValue, 7)};
  absl::Status status_;
  WaitGroup group_;
};

// Reads until the data ends with `suffix`, or the stream ends.
std::string ReadUntilSuffix(Conn& conn, std::string_view suffix) {
  std::string data;
  while (!data.ends_with(suffix)) {
    const std::string part = ValueOrDie(ReadSome(conn));
    if (part.empty()) break;
    data += part;
  }
  return data;
}

absl::Status ReadBodyAndReply(Request& request, Response& response) {
  const absl::StatusOr<std::string> body = request.ReadBody();
  return body.ok() ? response.WriteV({*body, "."}) : body.status();
}

std::string MakePostHead(std::size_t body_size, std::string_view fields = "") {
  return absl::StrCat("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: ", body_size, "\r\n",
                      fields, "\r\n");
}

WEFT_TEST(ServerTest, SendsContinueOnlyIfHandlerReadsBody) {
  const std::string head = MakePostHead(2, "Expect: 100-Continue\r\n");
  const TestServer reading_server(ReadBodyAndReply);
  Conn conn = reading_server.Connect(head);
  EXPECT_EQ(ReadUntilSuffix(conn, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_OK(conn.Write("ab"));
  EXPECT_EQ(RemoveDefaultFields(ReadUntilSuffix(conn, "ab.")),
            "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab.");

  const TestServer refusing_server(
      [](Request&, Response& response) { return response.SendError(403); });
  Conn refused = refusing_server.Connect(head);
  EXPECT_EQ(RemoveDefaultFields(ReadToEnd(refused)),
            "HTTP/1.1 403 Forbidden\r\nContent-Length: 10\r\nConnection: close\r\n\r\nForbidden\n");
}

WEFT_TEST(ServerTest, DisconnectEndsContext) {
  const Chan<bool> started;
  const Chan<absl::Status> causes;
  const TestServer server([&](Request& request, Response& /*response*/) {
    const Context context = request.context();
    EXPECT_EQ(*context.value(kServerValue), 7);
    started.Send(true);
    if (request.GetHeader("Read")) {
      EXPECT_EQ(request.ReadBody().value_or(""), "ab");
      started.Send(true);
    }
    context.Wait();
    causes.Send(context.cause());
    return context.status();
  });
  // The second string is sent while the handler runs.
  for (const auto& [head, rest] : std::vector<std::pair<std::string, std::string>>{
           {std::string(kGet), ""},
           {MakePostHead(20'000), MakeTestData(20'000)},
           {MakePostHead(2, "Read: yes\r\n"), "ab"},
       }) {
    Conn conn = server.Connect(head);
    started.Recv();
    EXPECT_OK(conn.Write(rest));
    if (head.contains("Read")) started.Recv();
    EXPECT_OK(conn.Close());
    EXPECT_TRUE(HasStatus(*causes.Recv(), StatusCode::kOutOfRange, "client closed"));
  }
}

WEFT_TEST(ServerTest, ReadAheadLosesNoInputAndContextEndsWithHandler) {
  std::vector<Context> contexts;
  TestServer server([&](Request& request, Response& response) {
    EXPECT_TRUE(contexts.empty() || contexts.back().done());
    contexts.push_back(request.context());
    SleepOrYield(static_cast<int>(contexts.size()));
    EXPECT_FALSE(request.context().done());
    return ReadBodyAndReply(request, response);
  });
  Conn conn = server.Connect();
  for (int round = 0; round < 40; ++round) {
    const std::string requests = absl::StrCat(MakePostHead(4), "body", MakePostHead(4), "last");
    for (std::size_t offset = 0, size = 1 + (3 * round); offset < requests.size(); offset += size) {
      EXPECT_OK(conn.Write(requests.substr(offset, size)));
      Yield();
    }
    const std::string responses = ReadUntilSuffix(conn, "last.");
    EXPECT_EQ(GetStatusCodes(responses), "200 200");
    EXPECT_TRUE(responses.contains("body."));
  }
}

WEFT_TEST(ServerTest, BodyReadCanBeRetriedAfterItsContextEnds) {
  const Chan<bool> timed_out;
  const TestServer server([&](Request& request, Response& response) {
    const CancelScope timeout(request.context(), 1ms);
    EXPECT_TRUE(
        HasStatus(request.body().ReadAll(timeout.context(), 10), StatusCode::kDeadlineExceeded));
    timed_out.Send(true);
    return ReadBodyAndReply(request, response);
  });
  Conn conn = server.Connect(MakePostHead(2));
  timed_out.Recv();
  EXPECT_OK(conn.Write("ab"));
  EXPECT_EQ(GetBody(ReadUntilSuffix(conn, ".")), "ab.");
}

WEFT_TEST(ServerTest, SlowClientGets408) {
  for (const auto& [start, options] : std::vector<std::pair<std::string, ServerOptions>>{
           {"GET /", {.header_timeout = 100ms}},
           {MakePostHead(100'000), {.body_timeout = 10ms}},
       }) {
    // The bytes are queued before the server starts its timeout.
    auto [conn, server_end] = MakeConnectedPair();
    EXPECT_OK(conn.Write(start));
    const CancelScope client_scope(Context::Background());
    WaitGroup group;
    group.Go([&] {
      EXPECT_OK(
          ServeStream(Context::Background(), std::move(server_end), ReadBodyAndReply, options));
    });
    group.Go([&] {
      while (Sleep(client_scope.context(), 2ms).ok() && conn.Write("x").ok()) {
      }
    });
    EXPECT_EQ(GetStatusCodes(ValueOrDie(ReadSome(conn))), "408");
    client_scope.Cancel();
    conn.Abort();
  }
}

WEFT_TEST(ServerTest, ClosesIdleConnectionWithoutResponse) {
  const TestServer silent_server(ReadBodyAndReply, {.header_timeout = 5ms});
  Conn silent = silent_server.Connect();
  EXPECT_EQ(ReadToEnd(silent), "");
  const TestServer idle_server(
      [](Request& request, Response& /*response*/) { return request.context().status(); },
      {.idle_timeout = 5ms});
  Conn idle = idle_server.Connect(kGet);
  EXPECT_EQ(GetStatusCodes(ReadToEnd(idle)), "200");
}

WEFT_TEST(ServerTest, TimeoutsDoNotLimitHandler) {
  auto [client, server] = Pipe();
  EXPECT_OK(client.Write("GET / HTTP/1.0\r\n\r\n"));
  EXPECT_OK(ServeStream(
      Context::Background(), std::move(server),
      [](Request& request, Response& /*response*/) { return Sleep(request.context(), 300ms); },
      {.header_timeout = 250ms, .body_timeout = 250ms, .idle_timeout = 250ms}));
  EXPECT_EQ(GetStatusCodes(ReadToEnd(client)), "200");
}

WEFT_TEST(ServerTest, ClientThatDoesNotReadIsDisconnected) {
  const Chan<absl::Status> errors;
  const TestServer server(
      [&](Request& request, Response& response) {
        const std::string block(100'000, 'x');
        absl::Status status;
        while (status.ok()) status = response.Write(block);
        EXPECT_TRUE(request.context().done());
        errors.Send(status);
        return status;
      },
      {.body_timeout = 10ms});
  const Conn conn = server.Connect(kGet);
  EXPECT_TRUE(HasStatus(*errors.Recv(), StatusCode::kDeadlineExceeded));
}

WEFT_TEST(ServerTest, FailureAfterFlushLeavesResponseIncomplete) {
  const Chan<bool> received;
  const TestServer server(
      [&](Request& /*request*/, Response& response) {
        EXPECT_OK(response.Write("."));
        EXPECT_OK(response.Flush());
        received.Recv();
        return absl::InternalError("failed");
      },
      {.on_error = [](const absl::Status& error) { EXPECT_EQ(error.message(), "GET /: failed"); }});
  Conn chunked = server.Connect(kGet);
  EXPECT_EQ(GetBody(ReadUntilSuffix(chunked, ".\r\n")), "1\r\n.\r\n");
  received.Send(true);
  EXPECT_EQ(ReadToEnd(chunked), "");

  Conn close_delimited = server.Connect("GET / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(GetBody(ReadUntilSuffix(close_delimited, "\r\n\r\n.")), ".");
  received.Send(true);
  EXPECT_TRUE(HasStatus(ReadSome(close_delimited), StatusCode::kUnavailable, "reset"));
}

WEFT_TEST(ServerTest, ShutdownClosesIdleConnectionsAndFinishesRequests) {
  TestServer server(ReadBodyAndReply, {.grace_period = 1h});
  Conn silent = server.Connect();
  Conn idle = server.Connect(kGet);
  Conn busy = server.Connect(absl::StrCat(kGet, MakePostHead(2), "a"));
  for (Conn* conn : {&idle, &busy}) EXPECT_EQ(GetStatusCodes(ReadUntilSuffix(*conn, ".")), "200");
  server.Stop();
  EXPECT_EQ(ReadToEnd(idle), "");
  EXPECT_OK(busy.Write("b"));
  EXPECT_TRUE(ReadToEnd(busy).ends_with("Connection: close\r\n\r\nab."));
  EXPECT_EQ(ReadToEnd(silent), "");
  EXPECT_OK(server.Wait());
}

WEFT_TEST(ServerTest, EndOfGracePeriodCancelsRequests) {
  const Chan<bool> started;
  TestServer server(
      [&](Request& request, Response& response) {
        started.Send(true);
        if (request.method() == "POST") return ReadBodyAndReply(request, response);
        request.context().Wait();
        return request.context().status();
      },
      {.body_timeout = Duration::max(), .grace_period = 5ms});
  Conn waiting = server.Connect(kGet);
  Conn reading = server.Connect(MakePostHead(1));
  started.Recv();
  started.Recv();
  server.Stop();
  EXPECT_TRUE(HasStatus(server.Wait(), StatusCode::kDeadlineExceeded, "reset: 2"));
  for (Conn* conn : {&waiting, &reading}) {
    EXPECT_TRUE(HasStatus(ReadSome(*conn), StatusCode::kUnavailable, "reset"));
  }
}

WEFT_TEST(ServerTest, ClientBeyondConnectionLimitWaits) {
  const TestServer server(ReadBodyAndReply, {.max_connections = 1});
  Conn first = server.Connect(kGet);
  EXPECT_EQ(GetStatusCodes(ReadUntilSuffix(first, ".")), "200");
  Conn second = server.Connect(kGet);
  const CancelScope timeout(Context::Background(), 10ms);
  EXPECT_TRUE(HasStatus(ReadSome(second, timeout.context()), StatusCode::kDeadlineExceeded));
  EXPECT_OK(first.Close());
  EXPECT_EQ(GetStatusCodes(ReadUntilSuffix(second, ".")), "200");
}

WEFT_TEST(ServerTest, ReportsInvalidOptionsAndListenerFailure) {
  EXPECT_TRUE(HasStatus(TestServer(ReadBodyAndReply, {.idle_timeout = 0s}).Wait(),
                        StatusCode::kInvalidArgument, "idle_timeout must be positive"));
  EXPECT_TRUE(HasStatus(ListenAndServe(Context::Background(), "127.0.0.1", ReadBodyAndReply),
                        StatusCode::kInvalidArgument, "no port"));
  TestServer server(ReadBodyAndReply);
  EXPECT_OK(server.listener().Close());
  EXPECT_TRUE(HasStatus(server.Wait(), StatusCode::kCancelled, "closed"));
}

}  // namespace
}  // namespace weft::net::http
