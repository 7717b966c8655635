// Tests of the messages on one connection.

#include <cstddef>
#include <ctime>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/net/http/test_support.h"

namespace weft::net::http {
namespace {

constexpr std::string_view kPostHead = "POST / HTTP/1.1\r\nHost: test\r\n";
constexpr std::string_view kChunkedHead =
    "POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n";

absl::Status WriteHello(Request& /*request*/, Response& response) {
  return response.Write("hello");
}

absl::Status EchoBody(Request& request, Response& response) {
  return Copy(response, request.body());
}

absl::Status DescribeRequest(Request& request, Response& response) {
  return response.WriteV({request.method(), " ", request.host(), " ", request.path(), " ",
                          request.query(), " ", request.protocol(), " ",
                          request.GetHeader("x-name").value_or("none")});
}

std::string GetResponses(HandlerRef handler, std::string_view requests = kGet) {
  return RemoveDefaultFields(SendRequests(handler, requests));
}

WEFT_TEST(ProtocolTest, ResponseHasDateTypeAndLength) {
  const std::time_t start_time = std::time(nullptr);
  const std::string response = SendRequests(WriteHello, kGet);
  bool matches = false;
  for (std::time_t time = start_time; time <= std::time(nullptr); ++time) {
    const std::string date =
        absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromTimeT(time), absl::UTCTimeZone());
    matches |= response == absl::StrCat("HTTP/1.1 200 OK\r\nDate: ", date,
                                        "\r\nContent-Type: text/plain; charset=utf-8\r\n"
                                        "Content-Length: 5\r\n\r\nhello");
  }
  EXPECT_TRUE(matches) << response;
}

WEFT_TEST(ProtocolTest, ParsesValidHeads) {
  for (const auto& [request, expected] : std::vector<std::pair<std::string_view, std::string_view>>{
           {"GET /a%20b?c=%20 HTTP/1.1\r\nhOsT: h:80\r\nX-Name: \t a b \t\r\n\r\n",
            "GET h:80 /a b c=%20 HTTP/1.1 a b"},
           {"GET / HTTP/1.1\nHost: h\nX-Name:\n\n", "GET h /  HTTP/1.1 "},
           {"\r\n\nGET / HTTP/1.1\nHost: [::1]:80\r\n\n", "GET [::1]:80 /  HTTP/1.1 none"},
           {"GET HTTP://a:1/p?q HTTP/1.1\r\nHost: b\r\n\r\n", "GET a:1 /p q HTTP/1.1 none"},
           {"GET https://a?q HTTP/1.1\r\nHost: b\r\n\r\n", "GET a / q HTTP/1.1 none"},
           {"GET / HTTP/1.0\r\nExpect: other\r\n\r\n", "GET  /  HTTP/1.0 none"},
           {"BREW / HTTP/1.2\r\nHost:\r\n\r\n", "BREW  /  HTTP/1.1 none"},
           {"OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n", ""},
       }) {
    const std::string response = SendRequests(DescribeRequest, request);
    EXPECT_EQ(GetStatusCodes(response.substr(0, 20)), "200") << request;
    EXPECT_EQ(GetBody(response), expected);
  }
}

WEFT_TEST(ProtocolTest, RefusesInvalidRequestWithoutWaitingForMore) {
  const std::string post(kPostHead);
  const std::string chunked(kChunkedHead);
  for (const auto& [request, expected] : std::vector<std::pair<std::string, std::string_view>>{
           {"nonsense\r\n", "400"},
           {"\x16\x03\x01", "400"},
           {"GET /\r\n", "400"},
           {"GET / RTSP/1.0\r\n", "400"},
           {"GET / HTTP/2.0\r\n", "505"},
           {"PRI * HTTP/2.0\r\n", "505"},
           {"CONNECT a:1 HTTP/1.1\r\n", "501"},
           {"GET / HTTP/1.1\r\n\r\n", "400"},
           {post + "Host: test\r\n\r\n", "400"},
           {"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", "400"},
           {"GET / HTTP/1.1\r\nHost: a:b\r\n\r\n", "400"},
           {"GET http://user@a/ HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET http:///p HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET ftp://a/ HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET * HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET /#f HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET /%4 HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {"GET /%00 HTTP/1.1\r\nHost: a\r\n\r\n", "400"},
           {post + "Name : value\r\n", "400"},
           {post + "Name: a\r\n folded\r\n", "400"},
           {post + "Name: a\rb\r\n", "400"},
           {post + "Content-Length: -1\r\n", "400"},
           {post + "Content-Length: 1\r\nContent-Length: 2\r\n", "400"},
           {post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", "400"},
           {post + "Transfer-Encoding: gzip\r\n\r\n", "400"},
           {post + "Transfer-Encoding:\r\n\r\n", "400"},
           {post + "Transfer-Encoding: gzip, chunked\r\n\r\n", "501"},
           {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
           {post + "Expect: other\r\n\r\n", "417"},
           {chunked + "1\na\r\n", "400"},
           {chunked + "1\r\na\n", "400"},
           {chunked + "g\r\n", "400"},
           {chunked + "1;" + std::string(2000, 'x'), "400"},
           {chunked + "0\r\nTrailer: " + std::string(2000, 'x'), "400"},
           {chunked + "6\r\n123456\r\n5\r\n", "413"},
           {post + "Expect: 100-continue\r\nContent-Length: 11\r\n\r\n", "413"},
           {"GET /" + std::string(1000, 'x'), "414"},
           {post + "Spaces:" + std::string(1000, ' '), "431"},
           {std::string(1000, '\n'), "431"},
       }) {
    auto [client, server] = Pipe();
    WaitGroup group;
    group.Go([&] {
      EXPECT_OK(ServeStream(Context::Background(), std::move(server), EchoBody,
                            {.max_header_bytes = 1000, .max_body_bytes = 10}));
    });
    EXPECT_OK(client.Write(request));
    const std::string response = ReadToEnd(client);
    EXPECT_EQ(GetStatusCodes(response), expected) << request;
    EXPECT_TRUE(response.contains("Connection: close\r\n")) << request;
    EXPECT_OK(client.Close());
  }
}

WEFT_TEST(ProtocolTest, AcceptsRequestAtExactLimits) {
  const std::string head = absl::StrCat(kPostHead, "Content-Length: 2\r\n\r\n");
  const auto send = [&](std::size_t limit) {
    return GetStatusCodes(
        SendRequests(EchoBody, head + "ab", {.max_header_bytes = limit, .max_body_bytes = 2}));
  };
  EXPECT_EQ(send(head.size()), "200");
  EXPECT_EQ(send(head.size() - 1), "431");
  EXPECT_EQ(send(SIZE_MAX), "200");
}

WEFT_TEST(ProtocolTest, RefusesTruncatedRequest) {
  EXPECT_EQ(GetStatusCodes(SendRequests(EchoBody, kPostHead)), "400");
  EXPECT_EQ(GetStatusCodes(SendRequests(EchoBody, absl::StrCat(kChunkedHead, "5\r\nab"))), "400");
}

WEFT_TEST(ProtocolTest, OnlyResponseToHeadLacksBody) {
  const std::string head = "HEAD / HTTP/1.1\r\nHost: test\r\n\r\n";
  const std::string responses = GetResponses(WriteHello, head + "nonsense\r\n");
  EXPECT_TRUE(responses.starts_with("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nHTTP/1.1 400 "));
  EXPECT_TRUE(responses.ends_with("a method and a space\n")) << responses;
  EXPECT_EQ(GetBody(GetResponses(WriteHello, "HEAD / HTTP/1.1\r\n\r\n")), "");
}

WEFT_TEST(ProtocolTest, KeepsConnectionAliveAsVersionRequires) {
  EXPECT_EQ(
      GetResponses(WriteHello, absl::StrCat("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
                                            "GET / HTTP/1.0\r\n\r\n", kGet)),
      "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: keep-alive\r\n\r\nhello"
      "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello");
  const std::string requests =
      absl::StrCat(kPostHead, "Connection: upgrade\r\nUpgrade: h2c\r\n\r\n", kPostHead,
                   "Connection: close\r\n\r\n", kGet);
  EXPECT_EQ(GetStatusCodes(SendRequests(WriteHello, requests)), "200 200");
}

WEFT_TEST(ProtocolTest, ReadsOrDiscardsPipelinedBodies) {
  const std::string requests =
      absl::StrCat(kChunkedHead, "2;a=b\r\nab\r\n1\r\nc\r\n0\r\nTrailer: x\r\n\r\n", kPostHead,
                   "Content-Length: 2\r\n\r\nde\r\n");
  EXPECT_EQ(GetResponses(EchoBody, requests),
            "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc"
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nde");
  EXPECT_EQ(GetStatusCodes(SendRequests(WriteHello, requests)), "200 200");
  const auto send_unread_body = [](std::size_t size) {
    return GetStatusCodes(SendRequests(
        WriteHello,
        absl::StrCat(kPostHead, "Content-Length: ", size, "\r\n\r\n", MakeTestData(size), kGet)));
  };
  EXPECT_EQ(send_unread_body(100'000), "200 200");
  EXPECT_EQ(send_unread_body(400'000), "200");
}

WEFT_TEST(ProtocolTest, StreamsLargeBodyInBothDirections) {
  const std::string data = MakeTestData(500'000);
  const auto echo = [](Request& request, Response& response) {
    response.SetHeader("Content-Length", absl::StrCat(*request.content_length()));
    return Copy(request.context(), response, request.body());
  };
  auto [client, server] = Pipe();
  WaitGroup group;
  group.Go([&] { EXPECT_OK(ServeStream(Context::Background(), std::move(server), echo)); });
  group.Go([&] {
    EXPECT_OK(
        client.WriteV({kPostHead, "Connection: close\r\nContent-Length: 500000\r\n\r\n", data}));
  });
  EXPECT_TRUE(GetBody(ReadToEnd(client)) == data);
}

WEFT_TEST(ProtocolTest, ChoosesFramingOfStreamedResponse) {
  const std::string large(0x11000, 'x');
  const auto stream = [&](Request& /*request*/, Response& response) {
    EXPECT_OK(response.Write("ab"));
    EXPECT_OK(response.Flush());
    EXPECT_OK(response.Flush());
    return response.WriteV({"", "c", large});
  };
  EXPECT_TRUE(
      GetResponses(stream) ==
      absl::StrCat("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n10001\r\nc",
                   large.substr(0, 0x10000), "\r\n1000\r\n", large.substr(0x10000),
                   "\r\n0\r\n\r\n"));
  EXPECT_TRUE(GetResponses(stream, "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n") ==
              "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nabc" + large);
  EXPECT_EQ(GetResponses(stream, "HEAD / HTTP/1.1\r\nHost: test\r\n\r\n"),
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
}

WEFT_TEST(ProtocolTest, StatusWithoutBodyHasNoFraming) {
  const auto no_content = [](Request& /*request*/, Response& response) {
    response.SetStatus(204);
    EXPECT_TRUE(HasStatus(response.Write("x"), StatusCode::kFailedPrecondition, "204"));
    return response.Flush();
  };
  EXPECT_EQ(GetResponses(no_content), "HTTP/1.1 204 No Content\r\n\r\n");
}

WEFT_TEST(ProtocolTest, HeaderValueCannotAddLineOrChangeFraming) {
  const auto set_fields = [](Request& /*request*/, Response& response) {
    response.AddHeader("A", "replaced");
    response.AddHeader("AB", "1");
    response.AddHeader("AB", "2");
    response.SetHeader("a", std::string_view("x\r\nInjected: y\n\0\t", 17));
    response.SetHeader("Transfer-Encoding", "chunked");
    response.SetHeader("Connection", "x, Close");
    response.SetHeader("date", "d");
    response.SetHeader("content-type", "t");
    return response.Write("z");
  };
  EXPECT_EQ(SendRequests(set_fields, kGet),
            "HTTP/1.1 200 OK\r\nAB: 1\r\nAB: 2\r\na: x  Injected: y  \t\r\ndate: d\r\n"
            "content-type: t\r\nContent-Length: 1\r\nConnection: close\r\n\r\nz");
}

WEFT_TEST(ProtocolTest, HandlerFailureGives500AndIsReported) {
  using Step = absl::Status (*)(Response&);
  for (const auto& [step, expected] : std::vector<std::pair<Step, std::string_view>>{
           {[](Response&) { return absl::NotFoundError("secret"); }, "GET /: secret"},
           {[](Response&) -> absl::Status { throw std::runtime_error("secret"); }, "secret"},
           {[](Response& response) { return response.Redirect(99, "/"); }, "status code is 99"},
           {[](Response& response) {
              response.SetHeader("A\r\nB", "");
              return absl::OkStatus();
            },
            "is not a token"},
           {[](Response& response) {
              EXPECT_OK(response.Write("secret"));
              return response.Redirect(302, "/");
            },
            "after the first Write"},
           {[](Response& response) {
              response.SetHeader("Content-Length", "7");
              return response.Write("secret");
            },
            "has 6 bytes"},
           {[](Response& response) {
              response.SetHeader("Content-Length", "5");
              return response.Write("secret");
            },
            "longer than its Content-Length"},
       }) {
    std::vector<absl::Status> errors;
    const std::string responses =
        SendRequests([&](Request& /*request*/, Response& response) { return step(response); },
                     absl::StrCat(kGet, kGet),
                     {.on_error = [&](const absl::Status& error) { errors.push_back(error); }});
    EXPECT_EQ(GetStatusCodes(responses), "500 500");
    EXPECT_FALSE(responses.contains("secret"));
    ASSERT_EQ(errors.size(), 2);
    EXPECT_TRUE(errors[0].message().contains(expected)) << errors[0];
  }
}

TEST(QueryTest, DecodesParameters) {
  EXPECT_EQ(ParseQuery("a=1+%2B&&b&%63=x=y&d=%zz%"),
            (std::vector<std::pair<std::string, std::string>>{
                {"a", "1 +"}, {"b", ""}, {"c", "x=y"}, {"d", "%zz%"}}));
}

}  // namespace
}  // namespace weft::net::http
